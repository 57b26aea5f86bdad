"""What `doctor` finds of the state folder and the ledger. It makes neither, and never migrates."""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path

from connector.clock import Clock
from connector.errors import ConnectorError
from connector.ledger.engine.database import NoLedger
from connector.ledger.engine.ledger import Ledger
from connector.ports import Finding
from connector.reports.status import Status, status_of
from connector.rules.units import counted, iso, size
from connector.setup.trial import failure

_LEAST_ROOM = 50_000_000
_RESTORE = "stop the connector and restore a backup, as docs/operations.md describes"


def check_folder(folder: Path) -> Finding:
    check = "state folder"
    nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    if not os.path.isdir(nearest) or not os.access(nearest, os.R_OK | os.W_OK | os.X_OK):  # noqa: PTH112 (`is_dir` can raise)
        fix = "make it one, or choose another with `state_dir`"
        return Finding(check, False, f"{nearest} is not a folder that you can write to", fix)
    if (free := shutil.disk_usage(nearest).free) < _LEAST_ROOM:
        fix = "free some room: a connector that cannot write stops"
        return Finding(check, False, f"the disk of {folder} has only {size(free)} free", fix)
    if nearest != folder:
        return Finding(check, True, f"the first run will make {folder}")
    if folder.stat().st_mode & 0o077:
        return Finding(check, True, f"others can look into {folder}", f"chmod 700 {folder}")
    return Finding(check, True, f"{folder}, with {size(free)} free")


def check_ledger(
    where: Path | str, clock: Clock, opened: ExitStack
) -> tuple[Ledger | None, list[Finding]]:
    """Check the ledger, and return it too if it is fit to keep a login in."""
    try:
        ledger = opened.enter_context(Ledger.connect(where, clock, create=False))
        if not ledger.is_current():
            detail = f"{ledger.database.name} is of an earlier release"
            return None, [Finding("ledger", True, detail, "the next start will migrate it")]
        if isinstance(where, Path) and (fault := _fault_in_file(ledger, where)):
            return None, [fault]
        with ledger.read() as tx:
            state = status_of(tx, running=ledger.database.has_leader())
    except NoLedger:
        return None, [Finding("ledger", True, "none yet; the first run will make it")]
    except ConnectorError as error:
        return None, [failure("ledger", error, "check `database` and `state_dir`")]
    detail = f"{ledger.database.name}, with {counted(sum(state.counts.values()), 'request')}"
    return ledger, [Finding("ledger", True, detail), *_activity(state)]


def _fault_in_file(ledger: Ledger, file: Path) -> Finding | None:
    if not os.access(file, os.W_OK):
        return Finding("ledger", False, f"you cannot write to {file}", f"chmod 600 {file}")
    with ledger.read() as tx:
        verdict = tx.connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar()
    if verdict != "ok":
        return Finding("ledger", False, f"{file} is damaged: {verdict}", _RESTORE)
    return None


def _activity(state: Status) -> list[Finding]:
    running = "not running"
    if state.running and state.process:
        running = f"running as process {state.process.pid} on {state.process.host}"
    return [
        Finding("connector", True, running),
        *(
            Finding(feed.chat, True, unread, "whoever wrote it may have to ask again")
            for feed in state.chats
            for unread in state.unread_messages(feed.chat)
        ),
        *(
            Finding(feed.chat, True, unread, "let the bot read there, and it will catch up")
            for feed in state.chats
            for unread in state.unread_channels(feed.chat)
        ),
        *(Finding("waiting", True, why, "see `connector status`") for why in state.holding),
        *(
            Finding(
                "worker",
                True,
                f"{worker.name} on {worker.host}: {worker.running} of {worker.concurrency} busy, "
                f"last seen {iso(worker.seen_at)}",
            )
            for worker in state.workers
        ),
    ]
