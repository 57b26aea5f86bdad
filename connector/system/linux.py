"""Every call that only Linux has. Elsewhere, nothing happens.

Only the standard library is used, since the supervisor imports this.
"""

import os
import re
import resource
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

PROC = Path("/proc")


class Cgroup(NamedTuple):
    limit: int
    used: int  # without the cache that the kernel would drop rather than kill anything


class _Dialect(NamedTuple):
    """What one version of cgroups calls things."""

    limit: str
    usage: str
    reclaimable: tuple[str, ...]  # lines of memory.stat
    events: str


_V1 = _Dialect(
    "memory.limit_in_bytes",
    "memory.usage_in_bytes",
    ("total_active_file", "total_inactive_file"),
    "memory.oom_control",
)
_V2 = _Dialect(
    "memory.max",
    "memory.current",
    ("active_file", "inactive_file", "slab_reclaimable"),
    "memory.events",
)
_UNLIMITED = 2**62  # version 1 has no word for it, only a number near 2**63
_RLIMIT_LOCKS = 10  # children inherit this limit, and the kernel has ignored it since 2003


def prefer_as_oom_victim(pid: int, proc: Path = PROC) -> None:
    """Have the kernel kill this process, and those it starts from now on, before us."""
    with suppress(OSError):
        (proc / str(pid) / "oom_score_adj").write_text("1000")


def stamping(mark: str) -> Callable[[], None] | None:
    """Return a `preexec_fn` that stamps a mark on a child and on all that it starts.

    The stamp is a resource limit, so it survives a cleared environment and a new process title.
    The function is one C call that takes no lock, which makes it safe beside threads.
    """
    if sys.platform != "linux" or resource.getrlimit(_RLIMIT_LOCKS)[1] != resource.RLIM_INFINITY:
        return None
    return partial(resource.setrlimit, _RLIMIT_LOCKS, (_stamp(mark), resource.RLIM_INFINITY))


def is_stamped(pid: int, mark: str) -> bool:
    if sys.platform == "linux":
        with suppress(OSError):
            return resource.prlimit(pid, _RLIMIT_LOCKS)[0] == _stamp(mark)
    return False


def _stamp(mark: str) -> int:
    return int.from_bytes(mark.encode()) % (2**61 - 1)  # a prime, so every letter counts


def limited_cgroups(proc: Path = PROC) -> list[Cgroup]:
    """Our cgroup and those around it, where they limit memory. Any of them can run out."""
    found = []
    for folder, dialect in _cgroups(proc):
        limit, usage = _number(folder / dialect.limit), _number(folder / dialect.usage)
        if limit is not None and usage is not None and limit < _UNLIMITED:
            stat = _counters(folder / "memory.stat")
            cache = sum(stat.get(name, 0) for name in dialect.reclaimable)
            found.append(Cgroup(limit, max(0, usage - cache)))
    return found


def oom_kills(proc: Path = PROC) -> int | None:
    """A running count of kills for lack of memory: our cgroup's, or else the machine's."""
    for folder, dialect in _cgroups(proc):
        if (count := _counters(folder / dialect.events).get("oom_kill")) is not None:
            return count
    return _counters(proc / "vmstat").get("oom_kill")


def private_tmpfs_use(pids: Iterable[int]) -> int:
    """Bytes in the in-memory file systems that these processes see and we do not."""
    counted, used = set(_tmpfs_mounts(PROC / "self")), 0
    for process in (PROC / str(pid) for pid in pids):
        for device, mount in _tmpfs_mounts(process).items():
            with suppress(OSError):
                there = process / "root" / mount.lstrip("/")
                number = there.stat().st_dev  # another mount may cover this one
                if device not in counted and device == f"{os.major(number)}:{os.minor(number)}":
                    facts = os.statvfs(there)
                    used += (facts.f_blocks - facts.f_bfree) * facts.f_frsize
                    counted.add(device)
    return used


def _tmpfs_mounts(process: Path) -> dict[str, str]:
    """Map each device to the first place where it is mounted."""
    lines = _read(process / "mountinfo")
    return dict(reversed(re.findall(r"^\d+ \d+ (\S+) / (\S+) .* - tmpfs ", lines, re.MULTILINE)))


def _cgroups(proc: Path) -> Iterator[tuple[Path, _Dialect]]:
    """Our memory cgroup's folder, then each parent that we can see."""
    ours: dict[str, Path] = {}
    for line in _read(proc / "self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        ours |= dict.fromkeys(controllers.split(","), Path(path))
    for line in _read(proc / "self/mountinfo").splitlines():
        _, _, _, root, mount, *_, kind, _, options = line.split(" ")
        if kind == "cgroup" and "memory" in options.split(",") and "memory" in ours:
            own, dialect = ours["memory"], _V1
        elif kind == "cgroup2" and "" in ours and "memory" not in ours:
            own, dialect = ours[""], _V2
        else:
            continue
        # A container mounts only its own part of the tree.
        below = own.relative_to(root) if own.is_relative_to(root) else Path()
        for part in (below, *below.parents):
            yield mount / part, dialect
        return


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def _number(path: Path) -> int | None:
    text = _read(path).strip()
    return int(text) if text.isdecimal() else None


def _counters(path: Path) -> dict[str, int]:
    pairs = (line.partition(" ") for line in _read(path).splitlines())
    return {name: int(value) for name, _, value in pairs if value.isdecimal()}
