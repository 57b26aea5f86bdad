"""The ledger for code on the event loop: transactions run on a thread of their own."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Concatenate, NoReturn, ParamSpec, TypeVar

from connector.clock import Clock
from connector.errors import LedgerError
from connector.ledger.store import Ledger
from connector.ledger.transaction import Topic, Tx

P = ParamSpec("P")
T = TypeVar("T")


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
        self._wakeups: defaultdict[str, set[Wakeup]] = defaultdict(set)
        self._failures: asyncio.Queue[LedgerError] = asyncio.Queue()
        self._listener = ledger.database.listen()
        self._loop.add_reader(self._listener.fileno(), self._hear)

    async def read(
        self, query: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        def run() -> T:
            with self.blocking.read() as tx:
                return query(tx, *args, **kwargs)

        return await self._run(run)

    async def write(
        self, change: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Returns once it is durable. If the caller is cancelled, it may commit all the same."""

        def run() -> T:
            with self.blocking.write() as tx:
                return change(tx, *args, **kwargs)

        return await self._run(run)

    async def _run(self, transaction: Callable[[], T]) -> T:
        try:
            return await self._loop.run_in_executor(self._thread, transaction)
        except LedgerError as error:
            self._failures.put_nowait(error)
            raise

    async def failure(self) -> NoReturn:
        """Raises the ledger's first error, even one that an adapter has caught on its way up."""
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

    def close(self) -> None:
        self._loop.remove_reader(self._listener.fileno())
        self._listener.close()
        self._thread.shutdown()
