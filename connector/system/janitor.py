"""Finds and ends the processes that bear a mark.

A mark is a random value in a child's environment. Its tools inherit it, whatever session or group
they move to, and no reused pid has it. The connector calls `end` as each turn ends. If the
connector dies first, this module is run as a program, with the mark's file as its argument.
"""

import os
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import psutil

MARK_VARIABLE = "STARTED_BY_CONNECTOR"

# Real seconds, since real processes are waited for.
KILL_AFTER = 1.0
GIVE_UP_AFTER = 1.7
POLL = 0.005


def end(mark: str, sessions: Collection[int] = ()) -> int:
    """Send TERM, then KILL, until nothing is left. Returns how many processes there were."""
    began = time.monotonic()
    ended: set[psutil.Process] = set()
    # Look again after each round: a dying process may have started another.
    while time.monotonic() < began + GIVE_UP_AFTER and (found := _find(mark, sessions)):
        ended.update(found)
        survivors = _signal(found, signal.SIGTERM, wait_until=began + KILL_AFTER)
        _signal(survivors, signal.SIGKILL, wait_until=began + GIVE_UP_AFTER)
    return len(ended)


def _find(mark: str, sessions: Collection[int]) -> list[psutil.Process]:
    """Those with the mark, and for tools that dropped it, their descendants and their sessions."""
    found = []
    dependants = defaultdict(list)
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            session = os.getsid(pid)
            if session in sessions or _bears(process, mark):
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
        return process.environ().get(MARK_VARIABLE) == mark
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
    end(file.name)
    file.unlink(missing_ok=True)
