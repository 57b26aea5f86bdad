"""All that is new in a room. A sync holds only its newest events, so the rest are fetched."""

from collections.abc import AsyncIterator

import structlog

from connector.chats.matrix.backlog import Place
from connector.chats.matrix.client import Client
from connector.chats.matrix.events import CLOCK_SKEW, MALFORMED, Event, Json, dig, parse
from connector.ports import Feed

log = structlog.get_logger()

Pages = AsyncIterator[list[Event]]  # oldest first


def timeline_of(update: Json) -> list[Event]:
    return parse(dig(update, list, "timeline", "events"))


def newest_of(update: Json, me: str) -> list[Event]:
    """Return a sync's new events. The first after a join also replays what was said before."""
    events = timeline_of(update)
    arrivals = [index for index, event in enumerate(events) if event.is_arrival_of(me)]
    return events[arrivals[-1] :] if arrivals else events


class Gaps:
    def __init__(self, client: Client, feed: Feed) -> None:
        self._feed = feed
        self._server = client.server
        self._timeline = client.timeline
        self._channels = client.channels
        self._clock = client.clock

    def has_credible_time(self, event: Event) -> bool:
        """Any server in a room can put any time on its events."""
        return event.type != MALFORMED and event.made_at <= self._clock.now() + CLOCK_SKEW

    async def news(self, room: str, update: Json, since: str) -> Pages:
        """Yield what came after `since`, up to and including a sync's `update`."""
        me = await self._server.me()
        newest = newest_of(update, me)
        arrived = any(event.is_arrival_of(me) for event in newest)
        if dig(update, bool, "timeline", "limited") and not arrived:
            async for page in self._between(
                room, since, dig(update, str, "timeline", "prev_batch")
            ):
                yield page
        yield await self._before_arrival(room, newest) + newest

    async def again(self, room: str, place: Place, until: str) -> Pages:
        """Yield what came after `place`, with no help from a sync."""
        async for page in self.passed_over(room, place):
            yield page
        async for page in self._between(room, place.since, until):
            yield page

    async def passed_over(self, room: str, place: Place) -> Pages:
        """Yield events that lie before our token, yet are newer than all that we have seen.

        A server that is restored from a backup gives out the same positions a second time, and its
        sync takes our token to mean that we have read them.
        """
        if not place.seen:
            return
        me, events = await self._server.me(), list[Event]()
        async for event in self._timeline.back_from(room, place.since):
            if not self.has_credible_time(event):
                continue
            if event.timestamp <= place.seen or event.is_invitation_of(me):
                break
            events.append(event)
            self._feed.heartbeat()
        if events:
            log.warning("reading events that the sync passed over", room=room, count=len(events))
            yield events[::-1]

    async def _between(self, room: str, start: str, end: str) -> Pages:
        async for page in self._timeline.between(room, start, end):
            yield await self._before_arrival(room, page) + page

    async def _before_arrival(self, room: str, page: list[Event]) -> list[Event]:
        """If we join the room in this page, fetch what was said since the invitation or upgrade."""
        me = await self._server.me()
        arrival = next((event for event in page if event.is_arrival_of(me)), None)
        if not arrival:
            return []
        if arrival.earlier_membership != "invite" and not await self._channels.is_successor(room):
            return []
        events: list[Event] = []
        async for event in self._timeline.backwards(room, before=arrival.id):
            if event.is_membership_of(me):
                break
            events.append(event)
            self._feed.heartbeat()
        in_page = {event.id for event in page}
        return [event for event in reversed(events) if event.id not in in_page]
