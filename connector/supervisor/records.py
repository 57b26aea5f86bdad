"""What the supervisor keeps in the state folder."""

import fcntl
import json
import os
from contextlib import suppress
from pathlib import Path

from connector.supervisor.verdicts import Deaths

_DEATHS = "supervisor.json"


class Lock:
    """A lock file. The system releases it when the last process that has it open ends."""

    def __init__(self, path: Path) -> None:
        self.descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)

    def take(self) -> bool:
        try:
            fcntl.flock(self.descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def sign(self) -> None:
        """Write the caller's pid into the file. On a full disk, the file stays empty."""
        with suppress(OSError):
            os.ftruncate(self.descriptor, 0)
            os.pwrite(self.descriptor, b"%d" % os.getpid(), 0)

    def holder(self) -> int | None:
        """The pid in the file. Trust it only while the lock is held, or it may have been reused."""
        signature = os.pread(self.descriptor, 16, 0)
        return int(signature) or None if signature.isdigit() else None


def read_deaths(state_dir: Path) -> Deaths:
    try:
        stored = json.loads((state_dir / _DEATHS).read_bytes())
        return Deaths(int(stored["in_a_row"]), float(stored["last_at"]))
    except (OSError, ValueError, TypeError, KeyError):
        return Deaths()


def write_deaths(state_dir: Path, deaths: Deaths) -> None:
    with suppress(OSError):  # a full disk may be why the run dies, and must not end us too
        (state_dir / _DEATHS).write_text(json.dumps(deaths._asdict()) + "\n")
