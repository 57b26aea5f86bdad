"""Wake-ups between the processes that share a SQLite ledger: a named pipe for each listener."""

import contextlib
import errno
import os
from collections.abc import Collection
from pathlib import Path


def notify(folder: Path, topics: Collection[str]) -> None:
    message = "".join(f"{topic}\n" for topic in topics).encode()
    with contextlib.suppress(OSError), os.scandir(folder) as pipes:
        for pipe in pipes:
            if not pipe.name.startswith("."):
                _write(pipe.path, message)


def _write(pipe: str, message: bytes) -> None:
    try:
        descriptor = os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        if error.errno == errno.ENXIO:  # nobody reads it: its listener was killed
            Path(pipe).unlink(missing_ok=True)
        return
    with contextlib.suppress(OSError):  # full, so its listener will wake in any case
        os.write(descriptor, message)
    os.close(descriptor)


class Pipe:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        self._path = folder / os.urandom(8).hex()
        # Hidden until it has a reader, or `notify` would clear it away as dead.
        hidden = folder / f".{self._path.name}"
        os.mkfifo(hidden, 0o600)
        self._reader = os.open(hidden, os.O_RDONLY | os.O_NONBLOCK)
        self._writer = os.open(hidden, os.O_WRONLY)  # so that the reader never sees an end
        hidden.rename(self._path)

    def fileno(self) -> int:
        return self._reader

    def drain(self) -> set[str]:
        try:
            return set(os.read(self._reader, 1 << 16).decode().split())
        except BlockingIOError:
            return set()

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        os.close(self._reader)
        os.close(self._writer)
