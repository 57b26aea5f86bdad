"""Long waits in a feed's loop, which must not look like a stall."""

from connector.clock import Clock
from connector.ports import Feed

HEARTBEAT = 30.0  # seconds


async def rest(seconds: float, feed: Feed, clock: Clock) -> None:
    until = clock.monotonic() + seconds
    while (left := until - clock.monotonic()) > 0:
        feed.turning()
        await clock.sleep(min(left, HEARTBEAT))
