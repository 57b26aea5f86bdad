"""Invitations and upgrades. A sync reports each one once, so it is kept until we have joined."""

import math
from dataclasses import dataclass

import structlog

from connector.chats.matrix.client import Client
from connector.chats.matrix.events import ENCRYPTION, MEMBER, Event, Json, dig
from connector.chats.matrix.transport import path
from connector.ports import Feed, Refused, Unavailable

log = structlog.get_logger()

MOST_IGNORED = 50  # kept in case a later run allows their senders
_LONGEST_WAIT = 600  # seconds


@dataclass(slots=True)
class _Invite:
    sender: str
    direct: bool
    encrypted: bool
    replaces: str | None = None  # the room that was upgraded to this one
    due: float = -math.inf  # by the monotonic clock; infinite if the sender is not allowed
    wait: float = 1


class Invites:
    def __init__(self, client: Client, feed: Feed) -> None:
        self._feed = feed
        self._server = client.server
        self._rooms = client.rooms
        self._channels = client.channels
        self._encryption = client.encryption
        self._clock = client.clock
        self._pending: dict[str, _Invite] = {}

    def restore(self, saved: Json) -> None:
        self._pending = {room: _Invite(**invite) for room, invite in saved.items()}

    def saved(self) -> Json:
        kept = ("sender", "direct", "encrypted", "replaces")
        return {
            room: {key: getattr(invite, key) for key in kept}
            for room, invite in self._pending.items()
        }

    async def observe(self, rooms: Json) -> None:
        me = await self._server.me()
        for room in (*dig(rooms, dict, "join"), *dig(rooms, dict, "leave")):
            self._pending.pop(room, None)
        for room, update in dig(rooms, dict, "invite").items():
            state = {
                (dig(event, str, "type"), dig(event, str, "state_key")): event
                for event in dig(update, list, "invite_state", "events")
            }
            if invitation := state.get((MEMBER, me)):
                self._pending[room] = _Invite(
                    sender=dig(invitation, str, "sender"),
                    direct=dig(invitation, bool, "content", "is_direct"),
                    encrypted=(ENCRYPTION, "") in state,
                )

    async def follow_upgrades(self, room: str, events: list[Event]) -> None:
        """Take an upgrade that an allowed person made as their invitation to the new room."""
        for event in events:
            if (successor := event.successor) and await self._feed.allows(event.sender):
                await self._channels.record_upgrade(room, successor)
                self._pending[successor] = _Invite(event.sender, False, False, replaces=room)

    def next_try_in(self) -> float:
        due = min((invite.due for invite in self._pending.values()), default=math.inf)
        return max(due - self._clock.monotonic(), 0)

    async def accept(self) -> bool:
        """Try the invitations that are due, and return whether any room was joined."""
        joined = False
        for room, invite in list(self._pending.items()):
            if invite.due > self._clock.monotonic():
                continue
            if not await self._feed.allows(invite.sender):
                log.info(
                    "ignored an invitation",
                    room=room,
                    by=invite.sender,
                    why="not an allowed person",
                )
                invite.due = math.inf
            elif await self._join(room, invite):
                joined = True
            self._feed.heartbeat()
        ignored = [room for room, invite in self._pending.items() if invite.due == math.inf]
        for room in ignored[:-MOST_IGNORED]:
            del self._pending[room]
        return joined

    async def _join(self, room: str, invite: _Invite) -> bool:
        try:
            if old := invite.replaces:
                invite.encrypted = await self._rooms.is_encrypted(old)
                invite.direct = await self._rooms.is_direct(old)
            if invite.encrypted:
                await self._encryption.prepare()  # so that clients find our keys when we appear
            if invite.direct:
                await self._rooms.mark_direct(room, invite.sender)
            # Without an invitation, our server may not know where the room is.
            via = dict.fromkeys(("via", "server_name"), invite.sender.partition(":")[2])
            target = path("v3/join/{}", room)
            await self._server.call("POST", target, query=via if old else None, json={})
        except (Unavailable, Refused) as error:
            if invite.replaces and isinstance(error, Refused):
                del self._pending[room]
                await self._feed.report_gap(
                    f"{invite.replaces} was upgraded to {room}, which the bot may not join;"
                    " have an allowed person invite it there"
                )
                return False
            asked = error.retry_after if isinstance(error, Unavailable) else None
            wait = max(invite.wait, asked or 0)
            invite.due = self._clock.monotonic() + wait
            invite.wait = min(invite.wait * 2, _LONGEST_WAIT)
            log.warning("could not join a room", room=room, why=str(error), next_try_in=wait)
            return False
        del self._pending[room]
        log.info("joined a room", room=room, invited_by=invite.sender)
        return True
