"""What the supervisor keeps in the state folder."""

import fcntl
import json
import os
from contextlib import closing, suppress
from pathlib import Path

from connector.supervisor.verdicts import Deaths

OWN_LOCK = "supervisor.lock"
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

    def close(self) -> None:
        os.close(self.descriptor)

    def holder(self) -> int | None:
        """The pid in the file. Trust it only while the lock is held, or it may have been reused."""
        signature = os.pread(self.descriptor, 16, 0)
        return int(signature) or None if signature.isdigit() else None


def supervisor_of(state_dir: Path) -> int | None:
    """The pid of the supervisor that has this state now, if there is one."""
    if not (state_dir / OWN_LOCK).exists():
        return None
    with closing(Lock(state_dir / OWN_LOCK)) as lock:
        return None if lock.take() else lock.holder()


def stop_supervisor(state_dir: Path) -> bool:
    """Send SIGTERM to the state's supervisor. Returns False if there is none."""
    import psutil  # the supervisor itself does without it

    with suppress(psutil.Error):
        process = psutil.Process(supervisor_of(state_dir) or os.getpid())
        # In another container that shares the folder, the number may be some other process's.
        if "connector.supervisor.loop" in process.cmdline():
            process.terminate()
            return True
    return False


def read_deaths(state_dir: Path) -> Deaths:
    try:
        stored = json.loads((state_dir / _DEATHS).read_bytes())
        return Deaths(int(stored["in_a_row"]), float(stored["last_at"]))
    except (OSError, ValueError, TypeError, KeyError):
        return Deaths()


def write_deaths(state_dir: Path, deaths: Deaths) -> None:
    with suppress(OSError):  # a full disk may be why the run dies, and must not end us too
        (state_dir / _DEATHS).write_text(json.dumps(deaths._asdict()) + "\n")
