"""Starting agents: one at a time in a thread, several at once across threads."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NoReturn
from weakref import WeakValueDictionary

import structlog

from connector.ledger import due, notes, requests, threads, workers
from connector.ledger.due import Due
from connector.ledger.threaded import ThreadedLedger
from connector.ledger.transaction import Topic, Tx
from connector.pipeline import attempts, folder
from connector.pipeline.attempts import Attempt, Worker
from connector.pipeline.pump import pump
from connector.pipeline.turn import LiveTurn
from connector.ports import Agent
from connector.ports.agent import WorkspaceProvider
from connector.rules import wording
from connector.rules.outcome import Answer, Failure, Outcome
from connector.rules.request import Place, Request

log = structlog.get_logger()

PRESSURE_POLL = 2.0  # seconds


@dataclass(frozen=True, slots=True)
class Crew:
    """The agents of one process, and what it knows of its machine."""

    worker: Worker
    agent_for: Callable[[Request], tuple[Agent, WorkspaceProvider]]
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
        ready = await self._ledger.peek(due.turns.take, busy, room)
        allowed = await self.may_start(len(ready.items), running=len(busy))
        if allowed < len(ready.items):
            return Due(ready.items[:allowed], PRESSURE_POLL)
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
                attempt = await self._ledger.write(_begin, request, self._crew.worker)
                if attempt is None:
                    return
                owner = attempt.thread.owner
                credentials = self._crew.credentials_of(attempt.request.person) if owner else None
                outcome: Outcome = Failure("this host lacks the 1on1 credentials")
                if credentials or not owner:
                    turn = LiveTurn(self._ledger, attempt, credentials)
                    outcome = await turn.run(*self._crew.agent_for(request), changed)
            if await self._ledger.write(_finish, attempt, outcome):
                folder.tidy(attempt.folder)


def _begin(tx: Tx, request: Request, worker: Worker) -> Attempt | None:
    """A seat does across workers what `_in_thread` does within one process."""
    thread_id = threads.id_of(request)
    if worker.name and not workers.may_sit(tx, thread_id, worker.name):
        return None
    attempt = attempts.begin(tx, request.id, worker)
    if attempt and worker.name:
        workers.take_seat(tx, thread_id, worker.name)
        if attempt.has_moved:
            tx.note(attempt.request, "moved", f"from {attempt.thread.host} to {worker.host}")
    return attempt


def _finish(tx: Tx, attempt: Attempt, outcome: Outcome) -> bool:
    """False if a later attempt has begun, which may be using the same folder."""
    if attempt.worker.name:
        workers.leave_seat(tx, attempt.thread.id, attempt.worker.name)
        waiting = requests.front(tx, attempt.thread.id)
        if waiting and waiting.place is Place.READY:
            tx.dispatch(waiting)
    attempts.finish(tx, attempt, _owning_up(attempt, outcome))
    latest = requests.get(tx, attempt.request.id)
    return latest is None or latest.attempt == attempt.request.attempt


def _owning_up(attempt: Attempt, outcome: Outcome) -> Outcome:
    """Even an agent that keeps no transcript has left its files on the other host."""
    if not (attempt.has_moved and isinstance(outcome, Answer)):
        return outcome
    text = outcome.text.removeprefix(wording.FRESH_TRANSCRIPT).lstrip("\n")
    return replace(outcome, text=f"{wording.MOVED}\n\n{text}")
