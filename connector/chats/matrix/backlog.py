"""Rooms to read again, because a look-up failed. The other rooms go on meanwhile."""

import math
from dataclasses import dataclass

from connector.chats.matrix.events import Json
from connector.ports import Clock, Feed, Unavailable

KEPT_FOR = 86_400  # seconds
_LONGEST_WAIT = 300


@dataclass(frozen=True, slots=True)
class Place:
    """A point in the feed."""

    since: str  # a sync token
    seen: int  # the timestamp of the newest event before it, or 0 if that is unknown


@dataclass(slots=True)
class _Entry:
    place: Place
    failed_at: float  # Unix time
    due: float = -math.inf  # by the monotonic clock
    wait: float = 0


class Backlog:
    def __init__(self, feed: Feed, clock: Clock) -> None:
        self._feed = feed
        self._clock = clock
        self._rooms: dict[str, _Entry] = {}

    def restore(self, saved: Json) -> None:
        self._rooms = {
            room: _Entry(Place(entry["since"], entry["seen"]), entry["failed_at"])
            for room, entry in saved.items()
        }

    def saved(self) -> Json:
        return {
            room: {"since": each.place.since, "seen": each.place.seen, "failed_at": each.failed_at}
            for room, each in self._rooms.items()
        }

    def due(self) -> list[tuple[str, Place]]:
        now = self._clock.monotonic()
        return [(room, entry.place) for room, entry in self._rooms.items() if entry.due <= now]

    def next_try_in(self) -> float:
        due = min((entry.due for entry in self._rooms.values()), default=math.inf)
        return max(due - self._clock.monotonic(), 0)

    async def add(self, room: str, place: Place, error: Unavailable) -> None:
        """Note a failure. A room that is already here keeps its earlier place."""
        now = self._clock.now().timestamp()
        entry = self._rooms.setdefault(room, _Entry(place, now))
        if now - entry.failed_at > KEPT_FOR:
            await self.give_up(room, error)
            return
        entry.due = self._clock.monotonic() + max(entry.wait, error.retry_after or 0)
        entry.wait = min(entry.wait * 2 or 1, _LONGEST_WAIT)
        await self._feed.report_channel(room, f"some messages cannot be read yet: {error}")

    async def give_up(self, room: str, error: Exception) -> None:
        await self._feed.report_gap(f"earlier messages in {room} cannot be read: {error}")
        await self.remove(room)

    async def remove(self, room: str) -> None:
        if self._rooms.pop(room, None):
            await self._feed.report_channel(room, None)
