"""Finds and ends the processes that bear a mark.

A mark is a random value in a child's environment. Its tools inherit it, whatever session or group
they move to, and no reused pid has it. It is also the name of a file, which says what session the
child leads: that finds the processes which cleared their environment. On Linux the mark is stamped
on the process itself too, which finds a daemon that has left the session as well.

The connector calls `end` as each turn ends. If the connector dies first, this module is run as a
program, with the file as its argument.
"""

import os
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Set
from contextlib import suppress
from pathlib import Path

import psutil

from connector.system.linux import is_stamped

MARK_VARIABLE = "STARTED_BY_CONNECTOR"

# Real seconds, since real processes are waited for.
KILL_AFTER = 1.0
GIVE_UP_AFTER = 1.7
POLL = 0.005
CENSUS_LASTS = 10.0  # after that, one of those pids may belong to a new process


class Census:
    """The processes that ran before a program was started. `end` skips them to save time."""

    def __init__(self) -> None:
        self._pids = frozenset(psutil.pids())
        self._taken = time.monotonic()

    @property
    def bystanders(self) -> Set[int]:
        return self._pids if time.monotonic() < self._taken + CENSUS_LASTS else frozenset()


def record_leader(file: Path, pid: int) -> None:
    file.write_text(f"{pid} {_birth(pid)}")


def end(file: Path, bystanders: Set[int] = frozenset(), *, abandoned: bool = False) -> int:
    """Send TERM, then KILL, until nothing is left. Returns how many processes there were."""
    mark, session = file.name, _session(file, abandoned)
    began = time.monotonic()
    ended: set[psutil.Process] = set()
    # Look again after each round: a dying process may have started another.
    while found := _find(set(psutil.pids()) - bystanders, mark, session):
        ended.update(found)
        survivors = _signal(found, signal.SIGTERM, wait_until=began + KILL_AFTER)
        _signal(survivors, signal.SIGKILL, wait_until=began + GIVE_UP_AFTER)
        if time.monotonic() >= began + GIVE_UP_AFTER:
            break
    return len(ended)


def _birth(pid: int) -> float | None:
    try:
        return psutil.Process(pid).create_time()
    except psutil.Error:
        return None


def _session(file: Path, abandoned: bool) -> int | None:
    """The child's session, if it is certainly still the child's."""
    try:
        pid, birth = file.read_text().split()
    except (OSError, ValueError):
        return None
    if (now := _birth(int(pid))) is None:
        # A number is not reused while its session has members, but a reboot forgets that.
        return None if abandoned else int(pid)
    return int(pid) if str(now) == birth else None


def _find(pids: Set[int], mark: str, own_session: int | None) -> list[psutil.Process]:
    """Find the processes with the mark or in the session, with their descendants and sessions."""
    found = []
    dependants = defaultdict(list)
    for pid in pids:
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            session = os.getsid(pid)
            if session == own_session or _bears(process, mark):
                found.append(process)
            else:
                for ancestor in {process.ppid(), session} - {pid}:
                    dependants[ancestor].append(process)
    for process in found:
        found += dependants.pop(process.pid, [])
    # Parents go first, or a shell would take its child's death as the cue for its next command.
    return sorted(filter(_alive, set(found)), key=lambda each: (each.create_time(), each.pid))


def _bears(process: psutil.Process, mark: str) -> bool:
    try:
        return is_stamped(process.pid, mark) or process.environ().get(MARK_VARIABLE) == mark
    except psutil.AccessDenied:
        return False


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _signal(
    processes: list[psutil.Process], number: signal.Signals, wait_until: float
) -> list[psutil.Process]:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)  # psutil refuses if the pid has been reused
    # Not `psutil.wait_procs`, which would reap our children and steal their exit codes.
    while (processes := list(filter(_alive, processes))) and time.monotonic() < wait_until:
        time.sleep(POLL)
    return processes


if __name__ == "__main__":
    file = Path(sys.argv[1])
    end(file)
    file.unlink(missing_ok=True)
