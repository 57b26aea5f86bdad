import asyncio
import heapq
import itertools
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

from connector.clock import Clock


class FakeClock(Clock):
    """Time moves only when the test moves it."""

    def __init__(self, start=datetime(2026, 1, 5, 9, 30, tzinfo=UTC)):
        self._now = start
        self._monotonic = 0.0
        self._timers = []
        self._order = itertools.count()

    def now(self):
        return self._now

    def monotonic(self):
        return self._monotonic

    def advance(self, seconds):
        self._now += timedelta(seconds=seconds)
        self._monotonic += seconds
        while self._timers and self._timers[0][0] <= self._monotonic:
            _, _, timer = heapq.heappop(self._timers)
            if not timer.done():
                timer.set_result(None)

    def suspend(self, seconds):
        """The machine sleeps: the date moves on, and no timer does."""
        self._now += timedelta(seconds=seconds)

    def _timer(self, seconds):
        timer = asyncio.get_running_loop().create_future()
        heapq.heappush(self._timers, (self._monotonic + seconds, next(self._order), timer))
        self.advance(0)
        return timer

    async def sleep(self, seconds):
        await asyncio.sleep(0)
        await self._timer(seconds)

    @asynccontextmanager
    async def timeout(self, seconds):
        async with asyncio.timeout(None) as limit:
            if seconds is None:
                yield limit
                return

            def expire(_):
                limit.reschedule(0)

            timer = self._timer(seconds)
            timer.add_done_callback(lambda done: inside and expire(done))
            inside = True
            try:
                yield limit
            finally:
                inside = False
                timer.cancel()
