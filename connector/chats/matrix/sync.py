"""The feed: `/sync` from the checkpoint, with every gap in it filled.

The checkpoint holds the account (`user`), our place (`since` and `seen`), and what a sync reports
once but may take longer to deal with: `invites`, `locked` messages and a `backlog` of rooms.
"""

import json
import random

from connector.chats.matrix.backlog import Backlog, Place
from connector.chats.matrix.client import Client
from connector.chats.matrix.events import ENCRYPTION, MEMBER, Event, Json, dig, parse
from connector.chats.matrix.gaps import Gaps, Pages, newest_of, timeline_of
from connector.chats.matrix.homeserver import required
from connector.chats.matrix.invites import Invites
from connector.chats.matrix.locked import LockedMessages
from connector.chats.matrix.reader import Reader
from connector.chats.matrix.timeline import TYPES
from connector.chats.matrix.transport import LONG_POLL, Rejected, path
from connector.ports import Feed, FeedEvent, Unavailable

NEWEST = 100  # events of one room in a sync; Synapse gives no more, whatever is asked
BATCH = 2000  # events in one delivery
_KEYS_PER_SYNC = 100  # the most that Synapse sends at once


def _filter(timeline: Json, state: list[str]) -> Json:
    nothing: Json = {"not_types": ["*"]}
    return {
        "presence": nothing,
        "account_data": nothing,
        "room": {
            "ephemeral": nothing,
            "account_data": nothing,
            "state": {"types": state},  # lazy members would cost the server time at every sync
            "timeline": timeline,
        },
    }


class Sync:
    """The /sync loop, for one call of `listen`."""

    def __init__(self, client: Client, feed: Feed) -> None:
        self._feed = feed
        self._server = client.server
        self._rooms = client.rooms
        self._channels = client.channels
        self._encryption = client.encryption
        self._reader = Reader(client)
        self._invites = Invites(client, feed)
        self._locked = LockedMessages(client, feed)
        self._gaps = Gaps(client, feed)
        self._backlog = Backlog(feed, client.clock)
        self._seen = 0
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
            json=_filter({"types": TYPES, "limit": NEWEST}, [MEMBER, ENCRYPTION]),
        )
        filter_id = required(stored, "filter_id")
        since, answer = await self._first_answer(filter_id)
        # The first answer may come from the server's cache, so it never counts as the present.
        more = True
        while True:
            await self._read(answer, Place(since, self._seen))
            since = await self._deliver(answer, more=more)
            await self._invites.accept()
            if not more:
                await self._locked.explain()
            wait = min(LONG_POLL, self._invites.next_try_in(), self._backlog.next_try_in())
            answer = await self._sync(filter_id, since, 0 if more else wait)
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
            self._backlog.restore(checkpoint.get("backlog", {}))
            self._seen, since = checkpoint.get("seen", 0), checkpoint["since"]
            try:
                answer = await self._sync(filter_id, since)
            except Rejected as error:
                if error.status != 400:
                    raise
                await self._feed.report_gap(
                    f"our place in the feed is no longer known ({error}); reading from the present"
                )
            else:
                await self._read_passed_over(Place(since, self._seen))
                return since, answer
        await self._observe(answer := await self._present())
        if await self._invites.accept():  # what was said in those rooms is in the past too
            await self._observe(answer := await self._present())
        last = [event for update in _updates_in(answer).values() for event in timeline_of(update)]
        self._seen = max((event.timestamp for event in last), default=0)
        since = await self._deliver(answer, more=True)
        return since, await self._sync(filter_id, since)

    async def _present(self) -> Json:
        """Sync with only each room's last event, to learn the present position."""
        return await self._server.get(
            "v3/sync",
            filter=json.dumps(_filter({"limit": 1}, [ENCRYPTION])),
            # Synapse answers a repeated request from a cache, and a first sync never waits.
            timeout=random.randrange(1000),
        )

    async def _read_passed_over(self, place: Place) -> None:
        """Read what a sync skips if the server was restored from a backup while we were away."""
        if not place.seen:
            return
        joining = set(self._invites.saved())
        try:
            present = dig(await self._present(), dict, "rooms")
        except (Rejected, Unavailable):  # a first sync is costly, and may be too much for it
            rooms = await self._channels.joined()
        else:
            await self._invites.observe({"invite": dig(present, dict, "invite")})
            rooms = [
                room
                for room, update in dig(present, dict, "join").items()
                if all(event.timestamp > place.seen for event in timeline_of(update)[-1:])
            ]
        for room in rooms:
            if room not in joining:
                await self._read_pages(room, self._gaps.passed_over(room, place), place)

    async def _observe(self, answer: Json) -> None:
        """Apply a sync's state, keys and invitations, which reading its messages needs."""
        self._rooms.follow(True)
        encrypted = False
        for room, update in dig(answer, dict, "rooms", "join").items():
            events = parse(dig(update, list, "state", "events")) + timeline_of(update)
            self._rooms.observe(room, events, after_gap=dig(update, bool, "timeline", "limited"))
            encrypted = encrypted or any(event.type == ENCRYPTION for event in events)
        await self._invites.observe(dig(answer, dict, "rooms"))
        await self._encryption.observe(answer, needed=encrypted)

    async def _read(self, answer: Json, place: Place) -> None:
        """Read what came between `place` and this answer."""
        await self._observe(answer)
        async for room, event in self._locked.with_keys():
            await self._read_page(room, [event], place)
        unread = {}
        for room, update in _updates_in(answer).items():
            if not await self._read_pages(room, self._gaps.news(room, update, place.since), place):
                unread[room] = newest_of(update, await self._server.me())
        for room, behind in self._backlog.due():
            pages = self._gaps.again(room, behind, required(answer, "next_batch"))
            if await self._read_pages(room, pages, behind):
                await self._backlog.remove(room)
                unread.pop(room, None)
        # Out of order, since what came before them cannot be had now. Waiting would be worse.
        for room, newest in unread.items():
            await self._read_page(room, newest, place)

    async def _read_pages(self, room: str, pages: Pages, place: Place) -> bool:
        """Read pages that begin at `place`, and return whether that left nothing out."""
        whole = True
        try:
            async for page in pages:
                whole &= await self._read_page(room, page, place)
        except Rejected as error:
            await self._backlog.give_up(room, error)
            return False
        except Unavailable as error:
            await self._backlog.add(room, place, error)
            return False
        return whole

    async def _read_page(self, room: str, page: list[Event], place: Place) -> bool:
        reading = await self._reader.read(room, page)
        if reading.failure:
            await self._backlog.add(room, place, reading.failure)
        for event_id, why in reading.skipped.items():
            await self._feed.report_skipped(room, event_id, why)
        await self._locked.keep(room, reading.locked)
        await self._invites.follow_upgrades(room, page)
        credible = filter(self._gaps.has_credible_time, page)
        self._seen = max([self._seen, *(event.timestamp for event in credible)])
        self._batch += reading.found
        self._feed.heartbeat()
        if len(self._batch) >= BATCH:
            await self._feed.deliver(self._batch, more=True)
            self._batch = []
        return not reading.failure

    async def _deliver(self, answer: Json, *, more: bool) -> str:
        since = required(answer, "next_batch")
        checkpoint = {
            "user": await self._server.me(),
            "since": since,
            "seen": self._seen,
            "invites": self._invites.saved(),
            "locked": self._locked.saved(),
            "backlog": self._backlog.saved(),
        }
        batch, self._batch = self._batch, []
        await self._feed.deliver(batch, checkpoint, more=more)
        return since


def _updates_in(answer: Json) -> Json:
    """Return a sync's news by room, including the rooms that we have just left."""
    return dig(answer, dict, "rooms", "leave") | dig(answer, dict, "rooms", "join")
