"""The ledger for code on the event loop: transactions run on a thread of their own."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Concatenate, NoReturn, ParamSpec, TypeVar

from connector.clock import Clock
from connector.errors import LedgerError
from connector.ledger.patient import Patient
from connector.ledger.store import Ledger
from connector.ledger.transaction import Topic, Tx

P = ParamSpec("P")
T = TypeVar("T")

_LAST_WAIT = 0.5  # seconds, for a transaction whose caller has gone


class Wakeup:
    """Remembers a ring that came while its owner was busy."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._rung = asyncio.Event()

    def ring(self) -> None:
        self._rung.set()

    async def wait(self, at_most: float | None = None) -> None:
        with contextlib.suppress(TimeoutError):
            async with self._clock.timeout(at_most):
                await self._rung.wait()
        self._rung.clear()


class ThreadedLedger:
    def __init__(self, ledger: Ledger) -> None:
        self.blocking = ledger
        self.clock = ledger.clock
        self._loop = asyncio.get_running_loop()
        self._thread = ThreadPoolExecutor(1, "ledger")
        self._lead_thread = ThreadPoolExecutor(1, "lead")  # never waits behind a writer
        self._patient = Patient(ledger)
        self._may_lose_lead = False
        self._wakeups: defaultdict[str, set[Wakeup]] = defaultdict(set)
        self._failures: asyncio.Queue[LedgerError] = asyncio.Queue()
        self._listener = ledger.database.listen()
        self._loop.add_reader(self._listener.fileno(), self._hear)

    async def read(
        self, query: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._run(
            self._thread, self._patient.read, lambda tx: query(tx, *args, **kwargs)
        )

    async def peek(
        self, query: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """A `read` of a few rows by index. A file answers that sooner than a thread could wake."""
        if self.blocking.database.lease is not None:
            return await self.read(query, *args, **kwargs)
        with self._reporting(), self.blocking.read() as tx:
            return query(tx, *args, **kwargs)

    async def write(
        self, change: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Returns once it is durable. If the caller is cancelled, it may commit all the same."""
        return await self._run(
            self._thread, self._patient.write, lambda tx: change(tx, *args, **kwargs)
        )

    async def lead(self) -> bool:
        """Try to become the one run."""
        won: bool = await self._run(
            self._lead_thread, self._patient.persist, self.blocking.database.lead
        )
        self._may_lose_lead = won and self.blocking.database.lease is not None
        return won

    async def is_led(self) -> bool:
        return await self._run(
            self._lead_thread, self._patient.persist, self.blocking.database.is_led
        )

    def lead_as(self, run_id: int) -> None:
        """From here on, write and send only for as long as that run is the latest."""
        if self._may_lose_lead:
            self._patient.run_id = run_id

    async def confirm_lead(self) -> None:
        """Returns while this run holds the lock. Raises `Deposed` if another has taken over."""
        if self._may_lose_lead:
            await self._run(self._lead_thread, self._patient.confirm_lead)

    async def _run(self, thread: ThreadPoolExecutor, call: Callable[..., T], *args: object) -> T:
        with self._reporting():
            return await self._loop.run_in_executor(thread, call, *args)

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except LedgerError as error:
            self._failures.put_nowait(error)
            raise

    async def failure(self) -> NoReturn:
        """Raises the first error that waiting cannot mend, even one that an adapter caught."""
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

    def wake_all(self) -> None:
        """A process that is killed between its commit and its ring wakes nobody."""
        self._wake(set(self._wakeups))

    def _hear(self) -> None:
        self._wake(self._listener.drain())

    def _wake(self, topics: set[str]) -> None:
        for topic in topics:
            for wakeup in self._wakeups.get(topic, ()):
                wakeup.ring()

    def give_up(self) -> None:
        """Wait no more for a database that is away: what is waiting raises `Away`."""
        self._patient.give_up()

    def close(self) -> None:
        self._loop.remove_reader(self._listener.fileno())
        self._listener.close()
        threads = (self._thread, self._lead_thread)
        while wait([thread.submit(int) for thread in threads], _LAST_WAIT).not_done:
            self.give_up()
        for thread in threads:
            thread.shutdown()
