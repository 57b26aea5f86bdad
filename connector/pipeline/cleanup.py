"""Removes what is past retention: words from the ledger, and requests' folders from the disk."""

import asyncio
from datetime import timedelta
from pathlib import Path

import structlog

from connector.errors import LedgerError
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.maintenance import retention
from connector.ledger.tables import chunks, passed_over
from connector.pipeline.turns.files import folder_for
from connector.system.sandbox import homes

log = structlog.get_logger()

_BATCH = 100  # requests in one transaction, so that no mention waits behind a month's worth


async def purge(ledger: AsyncLedger, kept_for: timedelta) -> None:
    before, total = ledger.clock.now() - kept_for, 0
    while count := await ledger.write(retention.purge, before, _BATCH):
        total += count
    while await ledger.write(passed_over.purge, before, _BATCH):
        pass
    try:
        await asyncio.to_thread(retention.scrub, ledger.blocking.database, rewrite=total > 0)
    except LedgerError as error:  # it needs room on the disk that answering does not
        log.warning("cannot scrub the ledger's file", why=str(error))
    if total:
        log.info("removed words past retention", requests=total)


async def remove_chunks(ledger: AsyncLedger) -> None:
    """Remove the chunks of files that have arrived, one to a commit."""
    for chunk_id in await ledger.read(chunks.unused):
        await ledger.write(chunks.delete, chunk_id)


async def remove_folders(ledger: AsyncLedger, state_dir: Path) -> None:
    """Remove purged requests' folders. It goes by what is on the disk, so it serves any host."""
    ids = await asyncio.to_thread(_ids_with_folders, folder_for(state_dir, 0).parent)
    for start in range(0, len(ids), _BATCH):
        for request_id in await ledger.read(retention.purged_among, ids[start : start + _BATCH]):
            await _remove(folder_for(state_dir, request_id))


async def remove_sandbox_homes(ledger: AsyncLedger, state_dir: Path) -> None:
    """Remove what sandboxed agents kept, transcripts included, for threads past retention."""
    if ids := await asyncio.to_thread(_ids_with_folders, state_dir / homes.FOLDER):
        for thread_id in {*ids} - await ledger.read(retention.threads_in_use):
            await _remove(state_dir / homes.FOLDER / str(thread_id))


def _ids_with_folders(parent: Path) -> list[int]:
    names = (path.name for path in parent.glob("*"))
    return [int(name) for name in names if name.isdecimal() and len(name) < 10]


async def _remove(folder: Path) -> None:
    try:
        await asyncio.to_thread(homes.remove, folder)
    except OSError as error:
        log.warning("cannot remove an old folder", path=str(folder), why=error.strerror)
