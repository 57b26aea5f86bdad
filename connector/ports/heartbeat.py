"""Long waits in a feed's loop, which must not look like a stall."""

from connector.clock import Clock
from connector.ports.chat import Feed

HEARTBEAT = 30.0  # seconds


async def sleep_with_heartbeat(seconds: float, feed: Feed, clock: Clock) -> None:
    until = clock.monotonic() + seconds
    while (left := until - clock.monotonic()) > 0:
        feed.heartbeat()
        await clock.sleep(min(left, HEARTBEAT))
