"""Moves a turn's files between the disk and the ledger, with no transaction open meanwhile."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.tables import briefs, chunks
from connector.ledger.tables.chunks import Packed
from connector.pipeline.turns import files
from connector.rules.policy import Policy
from connector.rules.request import Request


async def lay_out(ledger: AsyncLedger, request: Request, folder: Path) -> list[Path]:
    """Make the request's folder, and return where its attachments are in it."""
    if not (request.has_files or folder.exists()):  # too little work to hand to a thread
        return files.lay_out(folder, [], resumed=request.interrupted)
    attached = await ledger.read(briefs.attachments, request) if request.has_files else []
    return await asyncio.to_thread(files.lay_out, folder, attached, resumed=request.interrupted)


async def collect(
    ledger: AsyncLedger, request: Request, folder: Path, policy: Policy
) -> files.Returned:
    """Read what the agent left for the thread, and store its chunks."""
    if files.nothing_left_in(folder):
        return files.Returned()
    returned = await asyncio.to_thread(files.collect, folder, request.chat, policy)
    await store_chunks(ledger, request, returned.files)
    return returned


async def store_chunks(ledger: AsyncLedger, request: Request, packed: Sequence[Packed]) -> None:
    for blob, content in chunks.cut(packed):
        await ledger.write(chunks.add, request.id, blob, content)
