"""A host's clock, which the run can set wrong. The machine's own is never touched."""

import mmap
import struct
import time
from dataclasses import dataclass
from datetime import timedelta

from connector.clock import Clock

_SECONDS = struct.Struct("q")


@dataclass
class _Spell:
    error: int
    began: float
    ended: float = float("inf")


class HostClock:
    """Its error is kept in a file, so that it outlasts the host's processes."""

    def __init__(self, file):
        self.file = file
        self._spells = [_Spell(0, 0)]
        file.write_bytes(_SECONDS.pack(0))

    def set(self, error):
        self._spells[-1].ended = time.time() + 0.05  # a process may be reading it just now
        self._spells.append(_Spell(error, time.time()))
        with self.file.open("r+b") as file:
            file.write(_SECONDS.pack(error))

    def true_times(self, reading):
        """The moments at which it showed `reading`."""
        moments = ((reading - spell.error, spell) for spell in self._spells)
        return [moment for moment, spell in moments if spell.began <= moment <= spell.ended]


def follow(file):
    """Make this process read the time from the `HostClock` that has this file."""
    with file.open("rb") as opened:
        error = mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ)
    true_now = Clock.now
    Clock.now = lambda clock: true_now(clock) + timedelta(seconds=_SECONDS.unpack(error)[0])
