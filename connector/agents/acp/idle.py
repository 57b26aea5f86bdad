"""Processes kept for a thread's next turn, since a start can take many seconds."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from connector.agents.acp.program import Program
from connector.clock import Clock
from connector.ports import Turn
from connector.rules.outcome import Transcript

IDLE_SECONDS = 120
MOST_IDLE = 2  # each holds up to 600 MB


@dataclass(eq=False)
class _Stay:
    thread_id: int
    transcript: Transcript | None
    program: Program
    over: asyncio.Event = field(default_factory=asyncio.Event)


class IdlePrograms:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._stays: dict[_Stay, asyncio.Task[None]] = {}  # oldest first, each until it has ended

    def keep(self, thread_id: int, transcript: Transcript | None, program: Program) -> None:
        stay = _Stay(thread_id, transcript, program)
        self._stays[stay] = asyncio.create_task(self._end_later(stay))
        for older in [each for each in self._stays if not each.over.is_set()][:-MOST_IDLE]:
            older.over.set()

    async def take(self, turn: Turn) -> Program | None:
        """The thread's process, if it is fit for this turn. If not, it is ended first."""
        stay = next((each for each in self._stays if each.thread_id == turn.thread_id), None)
        if stay is None:
            return None
        if (
            not stay.over.is_set()
            and stay.program.alive
            and stay.transcript == turn.transcript  # or a turn was taken elsewhere meanwhile
            and stay.program.profile.credentials == turn.credentials
        ):
            self._stays.pop(stay).cancel()
            return stay.program
        stay.over.set()
        await asyncio.wait([self._stays[stay]])
        return None

    async def aclose(self) -> None:
        for stay in self._stays:
            stay.over.set()
        await asyncio.gather(*self._stays.values())

    async def _end_later(self, stay: _Stay) -> None:
        with suppress(TimeoutError):
            async with self._clock.timeout(IDLE_SECONDS):
                await stay.over.wait()
        if stay not in self._stays:
            return  # taken in the very moment that its time ran out
        stay.over.set()
        try:
            await stay.program.aclose()
        finally:
            del self._stays[stay]
