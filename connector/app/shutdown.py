"""`connector stop` and `connector restart`, in a process that is told to."""

import asyncio
import contextlib
import os
from collections.abc import Callable
from pathlib import Path

import structlog

from connector.app import lifetime
from connector.app.orders import Handler
from connector.errors import UsageError
from connector.ledger import worklists
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import notes, requests
from connector.ledger.tables.orders import Order, Verb
from connector.rules.request import Phase, Request
from connector.rules.units import counted
from connector.supervisor import records

log = structlog.get_logger()

_LOOK_EVERY = 0.1  # seconds
_TO_POST = 20.0  # for the last answers. What a chat has not taken by then waits for the next run.
_FOR_THE_RUN_TO_RETURN = 30.0


class Shutdown:
    """Starts no more turns once it is ordered to, and ends the process when they have finished."""

    def __init__(
        self,
        ledger: AsyncLedger,
        stop: lifetime.Stop,
        state_dir: Path,
        start_no_more: Callable[[], None] | None = None,
    ) -> None:
        self._ledger = ledger
        self._stop = stop
        self._state_dir = state_dir
        self._start_no_more = start_no_more
        self._order = Order(Verb.STOP)  # a later one replaces it, as `stop --now` does a `stop`
        self._under_run = 0
        self.ordered = asyncio.Event()

    @property
    def handlers(self) -> dict[str, Handler]:
        return {Verb.STOP: self._accept, Verb.RESTART: self._accept}

    async def _accept(self, order: Order) -> str:
        self._under_run = await self._ledger.read(lambda tx: tx.run.id)
        if order.verb == Verb.RESTART:
            await _require_it_to_start()
        if self._start_no_more:
            self._start_no_more()
        self._order = order
        working = await self._ledger.read(_working, None)
        self.ordered.set()
        log.info(f"told to {order.verb}", working=len(working), now=order.now)
        if order.now or not working:
            return ""
        return f"Waiting for {counted(len(working), 'turn')} to finish. `--now` would not wait."

    async def as_the_run(self) -> None:
        await self.ordered.wait()
        await self._ledger.write(notes.mark_stopping)
        await self._wait_while(lambda tx: bool(_working(tx, None)))
        with contextlib.suppress(TimeoutError):
            async with self._ledger.clock.timeout(_TO_POST):
                await self._wait_while(_owes_posts)
        self._end()

    async def as_a_worker(self, name: str, hand_back: Callable[[], None]) -> None:
        await self.ordered.wait()
        await self._wait_while(lambda tx: bool(_working(tx, name)))
        hand_back()
        await self.after_the_run()

    async def after_the_run(self) -> None:
        """End. For a restart, let the run go first: it must keep the lead, and may migrate."""
        ledger, absent_for = self._ledger, 0.0
        while self._order.verb == Verb.RESTART and absent_for < _FOR_THE_RUN_TO_RETURN:
            if await ledger.read(lambda tx: tx.run.id) != self._under_run:
                break
            absent_for = 0.0 if await ledger.has_leader() else absent_for + _LOOK_EVERY
            await ledger.clock.sleep(_LOOK_EVERY)
        self._end()

    async def _wait_while(self, query: Callable[[Tx], bool]) -> None:
        while not self._order.now and await self._ledger.read(query):
            await self._ledger.clock.sleep(_LOOK_EVERY)

    def _end(self) -> None:
        if self._order.verb == Verb.RESTART:
            self._stop.for_a_restart()
            return
        if records.supervisor_of(self._state_dir) == os.getppid():
            records.stop_supervisor(self._state_dir)  # or it would start another run
        self._stop.set()


def _working(tx: Tx, worker: str | None) -> list[Request]:
    """The turns to wait for: not one that waits for a person, or that an attached agent took."""
    running = requests.in_phase(tx, Phase.WORKING)
    return [r for r in running if not r.asking and not r.deadline and worker in (None, r.worker)]


def _owes_posts(tx: Tx) -> bool:
    batch = worklists.replies.next(tx, (), 1)
    return bool(batch.items) or (batch.wait is not None and batch.wait < _TO_POST)


async def _require_it_to_start() -> None:
    """Have the code and the file that are on disk now check each other, as a start would."""
    checking = await asyncio.create_subprocess_exec(
        *lifetime.own_command(),
        "--check",
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.PIPE,
    )
    _, said = await checking.communicate()
    if checking.returncode:
        why = said.decode(errors="replace").strip().removeprefix("connector: ")
        raise UsageError(f"{why}\nIt would not start again, so it goes on as it was.")
