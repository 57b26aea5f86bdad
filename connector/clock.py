"""The one source of time. Tests put their own in its place."""

import asyncio
import time
from datetime import UTC, datetime, timedelta

_LEAST_JUMP = timedelta(seconds=10)  # a smaller step of the date is taken for an adjustment


class Clock:
    def now(self) -> datetime:
        return datetime.now(UTC)

    def monotonic(self) -> float:
        """Seconds that stand still while the machine sleeps. Timeouts count in these."""
        return time.monotonic()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def timeout(self, seconds: float | None) -> asyncio.Timeout:
        return asyncio.timeout(seconds)


class JumpDetector:
    """Notices a jump of the date, as when the machine has slept or its clock has been set."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._origin = self._date_at_zero()

    def jump(self) -> timedelta:
        """How far the date has jumped since the last call. It is negative if it was set back."""
        before, self._origin = self._origin, self._date_at_zero()
        moved = self._origin - before
        return moved if abs(moved) > _LEAST_JUMP else timedelta(0)

    def _date_at_zero(self) -> datetime:
        return self._clock.now() - timedelta(seconds=self._clock.monotonic())
