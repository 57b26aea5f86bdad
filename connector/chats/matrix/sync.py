"""The feed: `/sync` from the checkpoint, with every gap in it filled.

The checkpoint holds the account (`user`), the sync token (`since`), and the two things that a sync
reports once but that may take longer to deal with: `invites` and `locked` messages.
"""

import json
import random
from collections.abc import AsyncIterator

from connector.chats.matrix.client import Client
from connector.chats.matrix.events import ENCRYPTION, MEMBER, Event, Json, dig, parse
from connector.chats.matrix.homeserver import required
from connector.chats.matrix.invites import Invites
from connector.chats.matrix.locked import LockedMessages
from connector.chats.matrix.reader import Reader
from connector.chats.matrix.timeline import TYPES
from connector.chats.matrix.transport import LONG_POLL, Rejected, path
from connector.ports import Feed, FeedEvent

NEWEST = 100  # events of one room in a sync; Synapse gives no more, whatever is asked
BATCH = 2000  # events in one delivery
_KEYS_PER_SYNC = 100  # the most that Synapse sends at once


def _filter(limit: int, state: list[str]) -> Json:
    nothing: Json = {"not_types": ["*"]}
    return {
        "presence": nothing,
        "account_data": nothing,
        "room": {
            "ephemeral": nothing,
            "account_data": nothing,
            "state": {"types": state},  # lazy members would cost the server time at every sync
            "timeline": {"types": TYPES, "limit": limit},
        },
    }


class Sync:
    """The /sync loop, for one call of `listen`."""

    def __init__(self, client: Client, feed: Feed) -> None:
        self._feed = feed
        self._server = client.server
        self._rooms = client.rooms
        self._timeline = client.timeline
        self._encryption = client.encryption
        self._reader = Reader(client)
        self._invites = Invites(client, feed)
        self._locked = LockedMessages(client, feed)
        self._batch: list[FeedEvent] = []

    async def run(self) -> None:
        await self._server.transport.reconnect()
        try:
            await self._follow()
        finally:
            self._rooms.follow(False)

    async def _follow(self) -> None:
        # Stored, because the server would check an inline filter again at every sync.
        stored = await self._server.call(
            "POST",
            path("v3/user/{}/filter", await self._server.me()),
            json=_filter(NEWEST, [MEMBER, ENCRYPTION]),
        )
        filter_id = required(stored, "filter_id")
        since, answer = await self._first_answer(filter_id)
        # The first answer may come from the server's cache, so it never counts as the present.
        more = True
        while True:
            await self._read(answer, since)
            since = await self._deliver(answer, more=more)
            await self._invites.accept()
            if not more:
                await self._locked.explain()
            wait = 0 if more else min(LONG_POLL, self._invites.next_try_in())
            answer = await self._sync(filter_id, since, wait)
            more = len(dig(answer, list, "to_device", "events")) >= _KEYS_PER_SYNC

    async def _sync(self, filter_id: str, since: str, wait: float = 0) -> Json:
        timeout = round(wait * 1000)
        return await self._server.get("v3/sync", filter=filter_id, since=since, timeout=timeout)

    async def _first_answer(self, filter_id: str) -> tuple[str, Json]:
        """Return the token to go on from, and what has happened since."""
        me = await self._server.me()
        if (checkpoint := self._feed.checkpoint) and checkpoint["user"] != me:
            await self._feed.report_gap(
                f"the account changed from {checkpoint['user']} to {me}; reading from the present"
            )
        elif checkpoint:
            self._invites.restore(checkpoint["invites"])
            self._locked.restore(checkpoint["locked"])
            try:
                return checkpoint["since"], await self._sync(filter_id, checkpoint["since"])
            except Rejected as error:
                if error.status != 400:
                    raise
                await self._feed.report_gap(
                    f"our place in the feed is no longer known ({error}); reading from the present"
                )
        answer = await self._present()
        if await self._invites.accept():
            answer = await self._present()  # what was said in those rooms is in the past too
        since = await self._deliver(answer, more=True)
        return since, await self._sync(filter_id, since)

    async def _present(self) -> Json:
        """Sync without messages, to learn the present position."""
        answer = await self._server.get(
            "v3/sync",
            filter=json.dumps(_filter(0, [ENCRYPTION])),
            # Synapse answers a repeated request from a cache, and a first sync never waits.
            timeout=random.randrange(1000),
        )
        await self._observe(answer)
        return answer

    async def _observe(self, answer: Json) -> None:
        """Apply a sync's state, keys and invitations, which reading its messages needs."""
        self._rooms.follow(True)
        encrypted = False
        for room, update in dig(answer, dict, "rooms", "join").items():
            events = parse(dig(update, list, "state", "events")) + _timeline_of(update)
            self._rooms.observe(room, events, after_gap=dig(update, bool, "timeline", "limited"))
            encrypted = encrypted or any(event.type == ENCRYPTION for event in events)
        await self._invites.observe(dig(answer, dict, "rooms"))
        await self._encryption.observe(answer, needed=encrypted)

    async def _read(self, answer: Json, since: str) -> None:
        await self._observe(answer)
        async for room, event in self._locked.with_keys():
            await self._read_page(room, [event])
        for section in ("join", "leave"):
            for room, update in dig(answer, dict, "rooms", section).items():
                async for page in self._pages(room, update, since):
                    await self._read_page(room, page)

    async def _read_page(self, room: str, page: list[Event]) -> None:
        reading = await self._reader.read(room, page)
        if reading.failure:
            raise reading.failure
        for event_id, why in reading.skipped.items():
            await self._feed.report_skipped(room, event_id, why)
        await self._locked.keep(room, reading.locked)
        self._batch += reading.found
        self._feed.heartbeat()
        if len(self._batch) >= BATCH:
            batch, self._batch = self._batch, []
            await self._feed.deliver(batch, more=True)

    async def _deliver(self, answer: Json, *, more: bool) -> str:
        since = required(answer, "next_batch")
        checkpoint = {
            "user": await self._server.me(),
            "since": since,
            "invites": self._invites.saved(),
            "locked": self._locked.saved(),
        }
        batch, self._batch = self._batch, []
        await self._feed.deliver(batch, checkpoint, more=more)
        return since

    async def _pages(self, room: str, update: Json, since: str) -> AsyncIterator[list[Event]]:
        """Yield all that is new in a room, oldest first. A sync holds only the newest events."""
        me = await self._server.me()
        newest = _timeline_of(update)
        arrivals = [index for index, event in enumerate(newest) if event.is_arrival_of(me)]
        if arrivals:
            # The first sync after a join ignores `since`, and replays what the room said before.
            newest = newest[arrivals[-1] :]
        try:
            if not arrivals and dig(update, bool, "timeline", "limited"):
                gap_end = dig(update, str, "timeline", "prev_batch")
                async for page in self._timeline.between(room, since, gap_end):
                    yield await self._since_invitation(room, page) + page
            newest = await self._since_invitation(room, newest) + newest
        except Rejected as error:
            await self._feed.report_gap(f"earlier messages in {room} cannot be read: {error}")
        yield newest

    async def _since_invitation(self, room: str, page: list[Event]) -> list[Event]:
        """If we join the room in this page, fetch what was said since the invitation."""
        me = await self._server.me()
        arrival = next((event for event in page if event.is_arrival_of(me)), None)
        if not arrival or arrival.earlier_membership != "invite":
            return []
        events: list[Event] = []
        async for event in self._timeline.backwards(room, before=arrival.id):
            if event.is_membership_of(me):
                break
            events.append(event)
            self._feed.heartbeat()
        in_page = {event.id for event in page}
        return [event for event in reversed(events) if event.id not in in_page]


def _timeline_of(update: Json) -> list[Event]:
    return parse(dig(update, list, "timeline", "events"))
