"""Processes kept for a thread's next turn, since a start can take many seconds."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from connector.agents.acp.plugin import AcpSettings
from connector.agents.acp.program import Program
from connector.ports import Clock, Transcript, Turn

IDLE_SECONDS = 120
MOST_IDLE = 2  # each holds up to 600 MB


@dataclass(eq=False)
class _Idle:
    thread_id: int
    transcript: Transcript | None
    program: Program
    over: asyncio.Event = field(default_factory=asyncio.Event)


class IdlePrograms:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._idle: dict[_Idle, asyncio.Task[None]] = {}  # oldest first, each until it has ended

    def keep(self, thread_id: int, transcript: Transcript | None, program: Program) -> None:
        idle = _Idle(thread_id, transcript, program)
        self._idle[idle] = asyncio.create_task(self._end_later(idle))
        for older in [each for each in self._idle if not each.over.is_set()][:-MOST_IDLE]:
            older.over.set()

    async def reuse(self, turn: Turn, settings: AcpSettings) -> Program | None:
        """Take the thread's idle process if it can serve this turn. If it cannot, end it."""
        idle = next((each for each in self._idle if each.thread_id == turn.thread_id), None)
        if idle is None:
            return None
        if (
            not idle.over.is_set()
            and idle.program.alive
            and idle.transcript == turn.transcript  # or a turn was taken elsewhere meanwhile
            and idle.program.runs_in(turn.workspace.workdir)
            and idle.program.profile.workspace.env == turn.workspace.env  # or another person asks
            and idle.program.profile.settings == settings  # or the thread has chosen a model
            and not turn.planning
            and idle.program.profile.credentials == turn.credentials
        ):
            self._idle.pop(idle).cancel()
            return idle.program
        idle.over.set()
        await asyncio.wait([self._idle[idle]])
        return None

    async def aclose(self) -> None:
        for idle in self._idle:
            idle.over.set()
        await asyncio.gather(*self._idle.values())

    async def _end_later(self, idle: _Idle) -> None:
        with suppress(TimeoutError):
            async with self._clock.timeout(IDLE_SECONDS):
                await idle.over.wait()
        if idle not in self._idle:
            return  # `reuse` took it just as its time ran out
        idle.over.set()
        try:
            await idle.program.aclose()
        finally:
            del self._idle[idle]
