"""One worker: starts a turn for each job that it has room for, and shows that it is alive."""

import asyncio
from typing import NoReturn

import structlog

from connector.cluster import engine, roster
from connector.ledger import requests, workers
from connector.ledger.threaded import ThreadedLedger, Wakeup
from connector.ledger.transaction import Tx
from connector.pipeline.turns import PRESSURE_POLL, Crew, Turns
from connector.rules.request import Place, Request

log = structlog.get_logger()

_WAKE_ALL_EVERY = 30.0  # seconds


class Member:
    def __init__(self, ledger: ThreadedLedger, crew: Crew, lost_after: float) -> None:
        assert crew.worker.name is not None
        self.name = crew.worker.name
        self.running: set[asyncio.Task[None]] = set()
        self._ledger = ledger
        self._crew = crew
        self._beat = roster.beat_for(lost_after)
        self._turns = Turns(ledger, crew)
        self._tasks = asyncio.TaskGroup()
        self._turn_ended = Wakeup(ledger.clock)
        self._accepting = True

    async def run(self, stop: asyncio.Event, hurry: asyncio.Event) -> None:
        """After `stop` it finishes what it has. After `hurry` it hands that back instead."""
        await self._report()
        async with self._tasks as tasks:
            fetching = tasks.create_task(
                engine.fetch_jobs(self._ledger, self._crew.worker.host, self._on_job)
            )
            chores = [self._keep_reporting(), self._ledger.failure(), self._abandon_on(hurry)]
            in_background = [tasks.create_task(chore) for chore in chores]
            log.info("connector: working", worker=self.name, concurrency=self._crew.concurrency)
            await stop.wait()
            log.info("connector: stopping", finishing=len(self.running))
            self._accepting = False
            fetching.cancel()
            await asyncio.wait([fetching, *self.running])
            for task in in_background:
                task.cancel()
        await self._ledger.write(roster.sign_off, self.name, self._crew.worker.host)

    async def _on_job(self, request_id: int) -> None:
        """A job that is dropped here is stale, or the run will replace it."""
        request = await self._ledger.read(_if_due, request_id)
        if request and await self._has_room() and self._accepting:
            turn = self._tasks.create_task(self._turns.take(request))
            self.running.add(turn)
            turn.add_done_callback(self._on_turn_ended)
        while not await self._has_room():  # a full worker leaves the next job to the others
            await self._turn_ended.wait(PRESSURE_POLL)

    def _on_turn_ended(self, turn: asyncio.Task[None]) -> None:
        self.running.discard(turn)
        self._turn_ended.ring()

    async def _has_room(self) -> bool:
        running = len(self.running)
        return running < self._crew.concurrency and await self._turns.may_start(1, running) > 0

    async def _abandon_on(self, hurry: asyncio.Event) -> None:
        await hurry.wait()
        for turn in self.running:
            turn.cancel()

    async def _report(self) -> bool:
        crew = self._crew
        return await self._ledger.write(
            workers.report, self.name, crew.worker.host, crew.concurrency
        )

    async def _keep_reporting(self) -> NoReturn:
        clock = self._ledger.clock
        woke_all = clock.monotonic()
        while True:
            await clock.sleep(self._beat)
            known = await self._report()
            if not known:
                log.warning("this worker was given up for lost; others have its turns")
            if not known or clock.monotonic() - woke_all >= _WAKE_ALL_EVERY:
                self._ledger.wake_all()
                woke_all = clock.monotonic()


def _if_due(tx: Tx, request_id: int) -> Request | None:
    request = requests.get(tx, request_id)
    ready = request and request.place is Place.READY and request.due_at and request.due_at <= tx.now
    return request if ready else None
