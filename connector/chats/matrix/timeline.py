"""A room's stored events, page by page."""

import json
from collections.abc import AsyncIterator

from connector.chats.matrix.events import (
    ENCRYPTED,
    ENCRYPTION,
    MEMBER,
    MESSAGE,
    REDACTION,
    Event,
    dig,
    parse,
)
from connector.chats.matrix.homeserver import Homeserver, required
from connector.chats.matrix.transport import Rejected, path

TYPES = [MESSAGE, ENCRYPTED, REDACTION, MEMBER, ENCRYPTION]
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
        return next(iter(parse([raw])), None)

    def between(self, room: str, start: str, end: str) -> AsyncIterator[list[Event]]:
        """Yield pages, oldest first, from one sync token to another."""
        query = {"dir": "f", "from": start, "to": end, "limit": str(GAP_PAGE), "filter": _FILTER}
        return self._pages(path("v3/rooms/{}/messages", room), query, "end")

    async def backwards(
        self, room: str, root: str | None = None, *, before: str | None = None
    ) -> AsyncIterator[Event]:
        """Yield the replies to `root`, or else the whole room, newest first."""
        query = {"dir": "b", "limit": str(PAGE)}
        if before:
            context = await self._server.get(
                path("v3/rooms/{}/context/{}", room, before),
                limit=0,
                filter=json.dumps({"lazy_load_members": True}),
            )
            # From just after the event: Synapse's `start` skips those sent at the same moment.
            query["from"] = required(context, "end")
        if root:
            replies = path("v1/rooms/{}/relations/{}/m.thread", room, root)
            pages = self._pages(replies, query, "next_batch")
        else:
            messages = path("v3/rooms/{}/messages", room)
            pages = self._pages(messages, query | {"filter": _FILTER}, "end")
        async for page in pages:
            for event in page:
                if event.id != before:
                    yield event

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
