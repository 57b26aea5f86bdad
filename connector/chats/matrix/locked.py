"""Encrypted messages that we cannot read. A key may come after its message, or never."""

from collections.abc import AsyncIterator
from dataclasses import asdict, dataclass

import structlog

from connector.chats.matrix.client import Client
from connector.chats.matrix.events import Event, Json, dig
from connector.chats.matrix.poster import Poster
from connector.ports import Feed, Refused, Unavailable

log = structlog.get_logger()

KEY_TIMEOUT = 20  # seconds that a key may take before the room is told
KEPT_FOR = 86_400
MOST_KEPT = 500
_NO_KEY = (
    "I could not decrypt a message here, because its key has not reached me. If it was for me and"
    " no answer follows, please send it again."
)


@dataclass(slots=True)
class _Locked:
    room: str
    event: str
    session: str  # names its key
    seen: float  # Unix time
    explained: bool = False


class LockedMessages:
    def __init__(self, client: Client, feed: Feed) -> None:
        self._feed = feed
        self._timeline = client.timeline
        self._encryption = client.encryption
        self._notes = client.notes
        self._clock = client.clock
        self._channels = client.channels
        self._poster = Poster(client)
        self._waiting: dict[str, _Locked] = {}

    def restore(self, saved: list[Json]) -> None:
        self._waiting = {locked["event"]: _Locked(**locked) for locked in saved}

    def saved(self) -> list[Json]:
        return [asdict(locked) for locked in self._waiting.values()]

    async def keep(self, room: str, events: list[Event]) -> None:
        """Remember undecrypted events, but not a stranger's, who must not make the bot speak."""
        if not events:
            return
        log.warning(
            "cannot read encrypted messages",
            room=room,
            count=len(events),
            why=self._encryption.obstacle or "their keys have not arrived",
        )
        now = self._clock.now().timestamp()
        for event in events:
            if await self._feed.allows(event.sender):
                session = dig(event.content, str, "session_id")[:255]
                self._waiting.setdefault(event.id, _Locked(room, event.id, session, now))
        if surplus := list(self._waiting)[:-MOST_KEPT]:
            dropped = [self._waiting.pop(event_id) for event_id in surplus]
            if count := sum(not locked.explained for locked in dropped):
                await self._feed.report_gap(f"gave up on {count} encrypted messages without keys")

    async def with_keys(self) -> AsyncIterator[tuple[str, Event]]:
        """Yield the events whose keys have come, fetched again in case they were deleted."""
        for locked in list(self._waiting.values()):
            try:
                event = await self._fetch_if_readable(locked)
            except Unavailable as error:
                log.warning("cannot fetch an encrypted message yet", why=str(error))
                continue
            if event:
                del self._waiting[locked.event]
                yield locked.room, event

    async def _fetch_if_readable(self, locked: _Locked) -> Event | None:
        if await self._encryption.has_key(locked.room, locked.session):
            event = await self._timeline.event(locked.room, locked.event)
            if event and not (await self._encryption.unlock(locked.room, event)).is_locked:
                return event
            locked.session = ""  # that key does not open it, and no other will
        return None

    async def explain(self) -> None:
        """Tell each room why it gets no answer, and forget events that are too old."""
        now, obstacle = self._clock.now().timestamp(), self._encryption.obstacle
        due = [
            locked
            for locked in self._waiting.values()
            if not locked.explained and (obstacle or now - locked.seen >= KEY_TIMEOUT)
        ]
        told = {room for room in {locked.room for locked in due} if await self._tell(room)}
        for locked in due:
            locked.explained = locked.room in told
        self._waiting = {
            event_id: locked
            for event_id, locked in self._waiting.items()
            if not (locked.explained and (obstacle or now - locked.seen > KEPT_FOR))
        }

    async def _tell(self, room: str) -> bool:
        """Tell the room: once of an obstacle, daily of missing keys. False means try again."""
        if obstacle := self._encryption.obstacle:
            topic = obstacle
            text = f"I cannot read this room, because it is encrypted and {obstacle}."
        else:
            topic, text = f"no key on {self._clock.now().date()}", _NO_KEY
        if await self._notes.get(f"told {room}") == topic:
            return True
        try:
            if not await self._channels.serves(room):
                return True
            await self._poster.announce(room, topic, text)
        except (Unavailable, Refused) as error:
            log.warning("could not tell a room that it is unread", room=room, why=str(error))
            return isinstance(error, Refused)
        why = obstacle or "their keys have not arrived"
        await self._feed.report_gap(f"encrypted messages in {room} cannot be read: {why}")
        await self._notes.put(f"told {room}", topic)
        return True
