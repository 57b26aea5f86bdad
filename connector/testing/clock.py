import asyncio
import heapq
import itertools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

from connector.ports import Clock


class FakeClock(Clock):
    """A clock that moves only when the test moves it."""

    def __init__(self, start: datetime = datetime(2026, 1, 5, 9, 30, tzinfo=UTC)) -> None:
        self._now = start
        self._monotonic = 0.0
        self._timers: list[tuple[float, int, asyncio.Future[None]]] = []
        self._order = itertools.count()

    def now(self) -> datetime:
        return self._now

    def monotonic(self) -> float:
        return self._monotonic

    def advance(self, seconds: float) -> None:
        """Move time on, and fire the timers that fall due."""
        self._now += timedelta(seconds=seconds)
        self._monotonic += seconds
        while self._timers and self._timers[0][0] <= self._monotonic:
            _, _, timer = heapq.heappop(self._timers)
            if not timer.done():
                timer.set_result(None)

    def suspend(self, seconds: float) -> None:
        """Act as if the machine slept: the date moves on, and no timer does."""
        self._now += timedelta(seconds=seconds)

    def _timer(self, seconds: float) -> asyncio.Future[None]:
        timer: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._timers, (self._monotonic + seconds, next(self._order), timer))
        self.advance(0)
        return timer

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(0)
        await self._timer(seconds)

    @asynccontextmanager
    async def timeout(self, seconds: float | None) -> AsyncIterator[asyncio.Timeout]:  # type: ignore[override]
        async with asyncio.timeout(None) as limit:
            if seconds is None:
                yield limit
                return

            def expire(_: object) -> None:
                if inside:
                    limit.reschedule(0)

            inside = True
            timer = self._timer(seconds)
            timer.add_done_callback(expire)
            try:
                yield limit
            finally:
                inside = False
                timer.cancel()
