"""What both lanes do with the feed's rows."""

from collections.abc import Sequence

from connector.chats.basecamp import boosts
from connector.chats.basecamp.api import Api
from connector.chats.basecamp.sources import Row
from connector.chats.basecamp.watching import Watcher
from connector.ports import Clock, Feed, Message, Opaque, Reaction


class Rows:
    def __init__(self, api: Api, watcher: Watcher, feed: Feed, clock: Clock) -> None:
        self._api = api
        self._watcher = watcher
        self._feed = feed
        self._clock = clock
        self._caught_up = False

    async def push(self, row: Row) -> None:
        if events := await self._events([row]):
            await self._feed.deliver(events)

    async def poll(self, rows: Sequence[Row], checkpoint: Opaque, *, more: bool) -> None:
        events = await self._events(rows)
        if not more:  # before the checkpoint, which lets waiting requests start
            await self._watcher.check_latest(self._feed, however_old=not self._caught_up)
            self._caught_up = True
        await self._feed.deliver(events, checkpoint, more=more)

    async def _events(self, rows: Sequence[Row]) -> list[Message | Reaction]:
        events, now = [row.event for row in rows], self._clock.now()
        edited = {event.recording_id for event in events if event.event_type.endswith("_changed")}
        await self._watcher.check(edited, self._feed)
        pointers = [row.as_pointer(now) for row in rows if row.event.event_type != boosts.BOOSTED]
        return [*pointers, *await boosts.read(self._api, self._feed, events)]
