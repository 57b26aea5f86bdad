"""Starting agents: one at a time in a thread, several at once across threads."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NoReturn
from weakref import WeakValueDictionary

import structlog

from connector.ledger import due, notes, threads
from connector.ledger.due import Due
from connector.ledger.threaded import ThreadedLedger
from connector.ledger.transaction import Topic, Tx
from connector.pipeline import attempts, folder
from connector.pipeline.attempts import Attempt, Worker
from connector.pipeline.folder import Returned
from connector.pipeline.pump import pump
from connector.pipeline.turn import LiveTurn
from connector.ports import Agent
from connector.rules.outcome import Answer, Failure, Outcome
from connector.rules.request import Request

log = structlog.get_logger()

_PRESSURE_POLL = 2.0  # seconds


@dataclass(frozen=True, slots=True)
class Crew:
    """The agents of one process, and what it knows of its machine."""

    worker: Worker
    agent_for: Callable[[Request], Agent]
    credentials_of: Callable[[str], Mapping[str, str] | None]
    concurrency: int
    memory_pressure: Callable[[], str | None]


class Turns:
    def __init__(self, ledger: ThreadedLedger, crew: Crew) -> None:
        self._ledger = ledger
        self._crew = crew
        self._pressure: str | None = None
        self._in_thread: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    async def run(self) -> NoReturn:
        """Dispatch on one host, straight from the ledger."""
        with self._ledger.wakeup(Topic.TURNS) as wakeup:
            await pump(wakeup, self._next, self.take, at_once=self._crew.concurrency)

    async def _next(self, busy: frozenset[int], room: int) -> Due[Request]:
        ready = await self._ledger.read(due.turns.take, busy, room)
        allowed = await self.may_start(len(ready.items), running=len(busy))
        if allowed < len(ready.items):
            return Due(ready.items[:allowed], _PRESSURE_POLL)
        return ready

    async def may_start(self, wanted: int, running: int) -> int:
        """How many more agents memory allows. One may always run."""
        pressure = self._crew.memory_pressure() if wanted and wanted + running > 1 else None
        if bool(pressure) != bool(self._pressure):
            self._pressure = pressure
            await self._ledger.write(notes.put, notes.PRESSURE, self._crew.worker.host, pressure)
            if pressure:
                log.warning("starting no further agents", why=pressure)
        return int(not running) if pressure else wanted

    async def take(self, request: Request) -> None:
        """One attempt, from the gate to its outcome. Cancelling leaves it to be resumed."""
        # A stopped request frees its thread at once, a moment before its agent is gone.
        async with self._in_thread.setdefault(threads.id_of(request), asyncio.Lock()):
            with self._ledger.wakeup(Topic.ATTEMPTS) as changed:
                attempt = await self._ledger.write(attempts.begin, request.id, self._crew.worker)
                if attempt is None:
                    return
                owner = attempt.thread.owner
                credentials = self._crew.credentials_of(attempt.request.person) if owner else None
                outcome: Outcome | None = Failure("this host lacks the 1on1 credentials")
                if credentials or not owner:
                    turn = LiveTurn(self._ledger, attempt, credentials)
                    outcome = await turn.run(self._crew.agent_for(request), changed)
            if outcome:
                await self._ledger.write(_finish, attempt, outcome)
            folder.tidy(attempt.folder)


def _finish(tx: Tx, attempt: Attempt, outcome: Outcome) -> None:
    sends = isinstance(outcome, Answer) and attempt.request.chat in tx.policy.carries_files
    returned = folder.collect(attempt.folder, tx.policy) if sends else Returned()
    attempts.finish(tx, attempt, outcome, returned)
