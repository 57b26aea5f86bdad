"""Locks that hold between processes, and that a killed process lets go of."""

import fcntl
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

from connector.clock import Clock

_POLL = 0.05  # seconds


@asynccontextmanager
async def locked(file: Path, clock: Clock, *, shared: bool = False) -> AsyncIterator[None]:
    while True:
        with trying(file, shared=shared) as got_it:
            if got_it:
                yield
                return
        await clock.sleep(_POLL)


@contextmanager
def trying(file: Path, *, shared: bool = False) -> Iterator[bool]:
    """Take the lock if it is free. Its file is there only while someone has it."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with file.open("ab") as opened:
        got_it = _take(opened.fileno(), file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        try:
            yield got_it
        finally:
            if got_it and _take(opened.fileno(), file, fcntl.LOCK_EX):
                file.unlink()


def _take(descriptor: int, file: Path, how: int) -> bool:
    with suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(descriptor, how | fcntl.LOCK_NB)
        # The last holder may have removed the file since we opened it.
        return os.path.samestat(os.fstat(descriptor), file.stat())
    return False
