"""The ledger for code on the event loop: transactions run on a thread of their own."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Concatenate, NoReturn, ParamSpec, TypeVar

from connector.clock import Clock
from connector.errors import LedgerError
from connector.ledger.engine.ledger import Ledger
from connector.ledger.engine.retrying import Retrying
from connector.ledger.engine.transaction import Topic, Tx
from connector.rules.policy import Run

P = ParamSpec("P")
T = TypeVar("T")

_LAST_WAIT = 0.5  # seconds, for a transaction whose caller has gone


class Wakeup:
    """What a loop waits on. One that is set while the loop is busy ends its next wait."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._event = asyncio.Event()

    def set(self) -> None:
        self._event.set()

    async def wait(self, at_most: float | None = None) -> None:
        with contextlib.suppress(TimeoutError):
            async with self._clock.timeout(at_most):
                await self._event.wait()
        self._event.clear()


class AsyncLedger:
    def __init__(self, ledger: Ledger) -> None:
        self.blocking = ledger
        self.clock = ledger.clock
        self._loop = asyncio.get_running_loop()
        self._thread = ThreadPoolExecutor(1, "ledger")
        self._lead_thread = ThreadPoolExecutor(1, "lead")  # never waits behind a writer
        self._retrying = Retrying(ledger)
        self._can_lose_lock = ledger.database.lease is not None  # only a server takes it away
        self._leads = False
        self._wakeups: defaultdict[str, set[Wakeup]] = defaultdict(set)
        self._failures: asyncio.Queue[LedgerError] = asyncio.Queue()
        self._listener = ledger.database.listen()
        self._loop.add_reader(self._listener.fileno(), self._drain)

    async def read(
        self, query: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        read = self._retrying.read
        return await self._run(self._thread, read, lambda tx: query(tx, *args, **kwargs))

    async def write(
        self, change: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Commit `change`. If the caller is cancelled, it may commit all the same."""
        write = self._retrying.write
        return await self._run(self._thread, write, lambda tx: change(tx, *args, **kwargs))

    async def try_lead(self) -> bool:
        """Try to become the leader: the one run."""
        self._leads = await self._ask_lock(self.blocking.database.try_lead)
        return self._leads

    async def has_leader(self) -> bool:
        return await self._ask_lock(self.blocking.database.has_leader)

    def fence(self, run: Run) -> None:
        """From here on, write and send only for as long as that run is the latest."""
        assert self._leads
        if self._can_lose_lock:
            self._retrying.run_id = run.id
        else:  # SQLite's lock lasts as long as this process, so no later run can appear
            self.blocking.own_run = run

    async def confirm_leadership(self) -> None:
        """Wait until this run holds the lock. Raises `LostLeadership` if another took over."""
        if self._can_lose_lock and self._leads:
            await self._run(self._lead_thread, self._retrying.confirm_leadership)

    async def _ask_lock(self, call: Callable[[], bool]) -> bool:
        return await self._run(self._lead_thread, self._retrying.retry_while_down, call)

    async def _run(self, thread: ThreadPoolExecutor, call: Callable[..., T], *args: object) -> T:
        try:
            return await self._loop.run_in_executor(thread, call, *args)
        except LedgerError as error:
            self._failures.put_nowait(error)
            raise

    async def failure(self) -> NoReturn:
        """Raise the first error that waiting cannot mend, even one that an adapter caught."""
        raise await self._failures.get()

    @contextlib.contextmanager
    def wakeup(self, *topics: Topic) -> Iterator[Wakeup]:
        wakeup = Wakeup(self.clock)
        for topic in topics:
            self._wakeups[topic].add(wakeup)
        try:
            yield wakeup
        finally:
            for topic in topics:
                self._wakeups[topic].discard(wakeup)

    async def wake_all(self) -> None:
        """Wake every loop, in case a process was killed between a commit and its notification."""
        self._wake(set(self._wakeups))

    def wake(self, topic: Topic) -> None:
        """Wake this process's own loops, for a change that no commit tells of."""
        self._wake({topic})

    def _drain(self) -> None:
        self._wake(self._listener.drain())

    def _wake(self, topics: set[str]) -> None:
        for topic in topics:
            for wakeup in self._wakeups.get(topic, ()):
                wakeup.set()

    def give_up(self) -> None:
        """Wait no more for a database that is down: what is waiting raises `DatabaseDown`."""
        self._retrying.give_up()

    def close(self) -> None:
        self._loop.remove_reader(self._listener.fileno())
        self._listener.close()
        threads = (self._thread, self._lead_thread)
        while wait([thread.submit(int) for thread in threads], _LAST_WAIT).not_done:
            self.give_up()
        for thread in threads:
            thread.shutdown()
