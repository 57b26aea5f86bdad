"""Runs turns: one at a time in a thread, several at once across threads."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn
from weakref import WeakSet, WeakValueDictionary

import structlog

from connector.ledger import worklists
from connector.ledger.engine.async_ledger import AsyncLedger, Wakeup
from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.tables import notes, threads
from connector.ledger.worklists import Batch, run_worklist
from connector.pipeline.turns import attempts, files, transfers
from connector.pipeline.turns.attempts import Attempt, Site
from connector.pipeline.turns.live_turn import LiveTurn
from connector.pipeline.turns.slots import NO_LIMIT, Slots
from connector.ports import Agent
from connector.ports.agent import WorkspaceProvider
from connector.rules.command import queued_command
from connector.rules.ids import ThreadId
from connector.rules.outcome import (
    Answer,
    Failure,
    Held,
    HoldCause,
    Interruption,
    Outcome,
)
from connector.rules.request import Request
from connector.system import disk

log = structlog.get_logger()

_PRESSURE_POLL = 2.0  # seconds


@dataclass(frozen=True, slots=True)
class Resources:
    """What one process has for running turns: its agents, credentials and memory."""

    site: Site
    agent_for: Callable[[Sequence[str]], tuple[Agent, WorkspaceProvider]]  # by a channel's names
    credentials_of: Callable[[str], Mapping[str, str] | None]
    concurrency: int
    memory_pressure: Callable[[], str | None]


class Runner:
    def __init__(self, ledger: AsyncLedger, resources: Resources) -> None:
        self._ledger = ledger
        self._resources = resources
        self.slots = Slots(resources.concurrency, lambda: ledger.wake(Topic.TURNS))
        self._pressure: str | None = None
        self._in_thread: WeakValueDictionary[ThreadId, asyncio.Lock] = WeakValueDictionary()
        self._turns: WeakSet[asyncio.Task[Any]] = WeakSet()

    def switch_to(self, resources: Resources) -> set[asyncio.Task[Any]]:
        """Give later turns these resources. Returns the turns that may still use the old ones."""
        self._resources = resources
        self.slots.concurrency = resources.concurrency
        self._ledger.wake(Topic.TURNS)
        return set(self._turns)

    async def run(self) -> NoReturn:
        """Run the ledger's ready requests, on a single host. A worker calls `run_turn` instead."""

        async def work(request: Request) -> None:
            site = self._resources.site
            await self.run_turn(request, lambda tx: attempts.begin(tx, request.id, site))

        with self._ledger.wakeup(Topic.TURNS) as wakeup:
            await run_worklist(wakeup, self._next, work, at_once=NO_LIMIT)

    async def _next(self, busy: frozenset[int], room: int) -> Batch[Request]:
        if not (room := self.slots.free(len(busy))):
            return Batch([], more=True)
        ready = await self._ledger.read(worklists.turns.next, busy, room)
        allowed = await self.may_start(len(ready.items), running=len(busy))
        if self._pressure:
            return Batch(ready.items[:allowed], _PRESSURE_POLL, more=True)
        return ready

    async def may_start(self, wanted: int, running: int) -> int:
        """How many more agents memory allows. One may always run."""
        pressure = self._resources.memory_pressure() if wanted and wanted + running > 1 else None
        if bool(pressure) != bool(self._pressure):
            self._pressure = pressure
            await self._ledger.write(notes.put, notes.PRESSURE, self._resources.site.host, pressure)
            if pressure:
                log.warning("starting no further agents", why=pressure)
        return int(not running) if pressure else wanted

    async def run_turn(
        self,
        request: Request,
        begin: Callable[[Tx], Attempt | None],
        finish: Callable[[Tx, Attempt, Outcome], bool] = attempts.finish,
    ) -> None:
        """Commit `begin`, run the agent, commit `finish`. Cancelling leaves it to be resumed."""
        if task := asyncio.current_task():
            self._turns.add(task)
        # A stopped request frees its thread at once, a moment before its agent is gone.
        async with self._in_thread.setdefault(threads.id_of(request), asyncio.Lock()):
            with self._ledger.wakeup(Topic.ATTEMPTS) as changed:
                resources = self._resources  # a reload may replace them from here on
                if self.slots.closed or not (attempt := await self._ledger.write(begin)):
                    return
                outcome = await self._work_on(attempt, resources, changed)
            if isinstance(outcome, Answer):
                returned = await transfers.collect(
                    self._ledger, attempt.request, attempt.folder, attempt.policy
                )
                attempt = replace(attempt, returned=returned)
            elif isinstance(outcome, Failure | Interruption) and self._disk_is_full():
                outcome = Held(HoldCause.DISK, usage=outcome.usage)
            if await self._ledger.write(finish, attempt, outcome):
                files.tidy(attempt.folder)

    async def _work_on(self, attempt: Attempt, resources: Resources, changed: Wakeup) -> Outcome:
        request, owner = attempt.request, attempt.thread.owner
        credentials = resources.credentials_of(request.person) if owner else None
        if owner and not credentials and not queued_command(request):
            return Failure("this host lacks the 1on1 credentials")
        if self._disk_is_full():
            return Held(HoldCause.DISK)
        try:
            paths = await transfers.lay_out(self._ledger, request, attempt.folder)
        except OSError as error:
            return Failure(f"its folder is unusable: {error}")
        turn = LiveTurn(self._ledger, replace(attempt, attachments=paths), credentials, self.slots)
        names = attempt.policy.names_of(request.chat, request.channel)
        return await turn.run(*resources.agent_for(names), changed)

    def _disk_is_full(self) -> bool:
        return not disk.has_room(self._resources.site.state_dir)
