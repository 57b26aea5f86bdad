"""A room's stored events, page by page."""

import json
from collections.abc import AsyncIterator

from connector.chats.matrix.events import (
    ENCRYPTED,
    ENCRYPTION,
    MEMBER,
    REACTION,
    REDACTION,
    SHOWN,
    TOMBSTONE,
    Event,
    dig,
    parse,
)
from connector.chats.matrix.homeserver import Homeserver
from connector.chats.matrix.transport import Rejected, path

TYPES = [*SHOWN, ENCRYPTED, REDACTION, REACTION, MEMBER, ENCRYPTION, TOMBSTONE]
PAGE = 60  # enough for most histories
GAP_PAGE = 1000
_FILTER = json.dumps({"types": TYPES})


class Timeline:
    def __init__(self, server: Homeserver) -> None:
        self._server = server

    async def event(self, room: str, event_id: str) -> Event | None:
        """Fetch an event. None if it is not there, or not for us to see."""
        try:
            raw = await self._server.get(path("v3/rooms/{}/event/{}", room, event_id))
        except Rejected:
            return None
        return parse([raw])[0]

    def between(self, room: str, start: str, end: str) -> AsyncIterator[list[Event]]:
        """Yield pages, oldest first, from one sync token to another."""
        query = {"dir": "f", "from": start, "to": end, "limit": str(GAP_PAGE), "filter": _FILTER}
        return self._pages(path("v3/rooms/{}/messages", room), query, "end")

    async def backwards(
        self, room: str, root: str | None = None, *, before: str | None = None
    ) -> AsyncIterator[Event]:
        """Yield the room's events, newest first.

        With a `root`, those outside its thread are left out, if the server can do that.
        """
        # A thread cannot be read from one of its events: servers differ in the tokens they take.
        start = await self._just_after(room, before) if before and not root else None
        reached = not before or bool(start)
        async for event in self._thread(room, root) if root else self.back_from(room, start):
            if event.id == before:
                reached = True
            elif reached:
                yield event

    def back_from(self, room: str, start: str | None) -> AsyncIterator[Event]:
        """Yield events, newest first, from a token or else from the present."""
        query = {"dir": "b", "limit": str(PAGE), "filter": _FILTER}
        query |= {"from": start} if start else {}
        return _each(self._pages(path("v3/rooms/{}/messages", room), query, "end"))

    async def _thread(self, room: str, root: str) -> AsyncIterator[Event]:
        replies = path("v1/rooms/{}/relations/{}/m.thread", room, root)
        events = _each(self._pages(replies, {"dir": "b", "limit": str(PAGE)}, "next_batch"))
        try:
            if newest := await anext(events, None):
                yield newest
        except Rejected:  # the root is hidden from us, though its later replies are not
            events = self.back_from(room, None)
        async for event in events:
            yield event

    async def _just_after(self, room: str, event_id: str) -> str | None:
        """Ask for a token to read backwards from. A server need not give one."""
        try:
            context = await self._server.get(
                path("v3/rooms/{}/context/{}", room, event_id),
                limit=0,
                filter=json.dumps({"lazy_load_members": True}),
            )
        except Rejected:
            return None
        # Synapse's `start` would skip the events that were sent at the same moment.
        return dig(context, str, "end") or None

    async def _pages(
        self, path: str, query: dict[str, str], next_key: str
    ) -> AsyncIterator[list[Event]]:
        # A short page, or even an empty one, need not be the last.
        while True:
            page = await self._server.get(path, **query)
            yield parse(dig(page, list, "chunk"))
            token = dig(page, str, next_key)
            if token in ("", query.get("from")):
                return
            query = query | {"from": token}


async def _each(pages: AsyncIterator[list[Event]]) -> AsyncIterator[Event]:
    async for page in pages:
        for event in page:
            yield event
