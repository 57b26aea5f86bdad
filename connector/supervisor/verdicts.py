"""The supervisor's decisions, as pure functions of the facts and the time."""

import signal
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from connector.errors import AlreadyRunning, UsageError

TIME_TO_START = 120.0  # further seconds before a first pulse, since the ledger may be migrating
LONGEST_PAUSE = 60.0
STEADY_AFTER = 60.0  # a run that was well for this long starts the count of deaths afresh
FORGET_AFTER = 600.0  # and so does this long without any supervisor


class Health(StrEnum):
    WELL = "well"
    FROZEN = "frozen"
    STALLED = "stalled"


class Deaths(NamedTuple):
    in_a_row: int = 0
    last_at: float = 0.0  # seconds since the epoch


def time_awake(elapsed: float, tick: float) -> float:
    """How much of a wait counts against the run.

    A wait far longer than we asked for means that we stood still too: the machine slept, or
    someone pressed Ctrl-Z. Not every system's monotonic clock leaves that out.
    """
    return min(elapsed, 2 * tick)


def health(
    silent_for: float, stalled: Sequence[str], frozen_after: float, *, starting: bool = False
) -> Health:
    if silent_for > frozen_after + (TIME_TO_START if starting else 0):
        return Health.FROZEN
    return Health.STALLED if stalled else Health.WELL


def is_final(status: int, *, held_the_ledger: bool) -> bool:
    """Whether starting again is pointless.

    "Already running" is worth another try if our own last run may still hold the lock.
    """
    if status == AlreadyRunning.exit_code:
        return not held_the_ledger
    return status == UsageError.exit_code


def cause_of_death(status: int, oom_before: int | None, oom_after: int | None) -> str:
    """Describe an exit status (negative for a signal), given the system's out-of-memory counts."""
    if status >= 0:
        return f"exit code {status}"
    if status == -signal.SIGKILL and oom_before is not None and (oom_after or 0) > oom_before:
        return "out of memory"
    names = {member.value: member.name for member in signal.Signals}
    return names.get(-status, f"signal {-status}")


def pause(in_a_row: int) -> float:
    """The back-off before a restart: 0 after the first death, then 1, 2, 4… seconds."""
    return 0.0 if in_a_row < 2 else min(LONGEST_PAUSE, 2.0 ** min(in_a_row - 2, 10))


def carried_over(deaths: Deaths, now: float) -> tuple[Deaths, float]:
    """What a new supervisor keeps of the last one's count, and what is left of its pause."""
    since = max(0.0, now - deaths.last_at)
    if since > FORGET_AFTER:
        return Deaths(), 0.0
    return deaths, max(0.0, pause(deaths.in_a_row) - since)
