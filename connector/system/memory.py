"""Is there room for another agent, and has a sandboxed one taken too much?"""

from collections.abc import Iterable
from typing import NamedTuple

import psutil

from connector.rules.units import size
from connector.system import linux


class Budget(NamedTuple):
    """Memory that can run out: the machine's, or a cgroup's share of it."""

    available: int
    total: int
    owner: str = "the machine"


def available() -> tuple[int, int]:
    """The available and the total bytes of whichever budget has least left."""
    tightest = min(budgets())
    return tightest.available, tightest.total


def pressure(min_fraction: float, min_bytes: int) -> str | None:
    """Why no further agent should start, or None."""
    return shortage(budgets(), min_fraction, min_bytes)


def shortage(budgets: Iterable[Budget], min_fraction: float, min_bytes: int) -> str | None:
    """Describe a budget that is under both floors. Either alone suits only one size of machine."""
    for left, total, owner in sorted(budgets):
        if left < total * min_fraction and left < min_bytes:
            return f"memory is low: {size(left)} of {owner}'s {size(total)} is available"
    return None


def budgets() -> list[Budget]:
    machine = psutil.virtual_memory()
    return [Budget(machine.available, machine.total)] + [
        Budget(max(0, limit - used), limit, "the cgroup")
        for limit, used in linux.limited_cgroups()
        if limit < machine.total
    ]


def uses_more_than(pid: int, limit: int) -> bool:
    """Whether a sandbox's processes, and the files that they keep in memory, pass the limit."""
    try:
        family = [root := psutil.Process(pid), *root.children(recursive=True)]
    except psutil.Error:
        return False
    room = limit - linux.private_tmpfs_use(each.pid for each in family)
    # The quick measure counts a page once for each process that shares it.
    return sum(map(_resident, family)) > room and sum(map(_share, family)) > room


def _resident(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.Error:
        return 0


def _share(process: psutil.Process) -> int:
    try:
        return int(process.memory_full_info().pss)
    except (psutil.Error, AttributeError):  # only Linux tells it
        return _resident(process)
