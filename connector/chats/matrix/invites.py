"""Invitations. A sync reports each one once, so it is kept until we have joined."""

import math
from dataclasses import dataclass

import structlog

from connector.chats.matrix.client import Client
from connector.chats.matrix.events import ENCRYPTION, MEMBER, Json, dig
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
    due: float = -math.inf  # by the monotonic clock; infinite if the sender is not allowed
    wait: float = 1


class Invites:
    def __init__(self, client: Client, feed: Feed) -> None:
        self._feed = feed
        self._server = client.server
        self._rooms = client.rooms
        self._encryption = client.encryption
        self._clock = client.clock
        self._pending: dict[str, _Invite] = {}

    def restore(self, saved: Json) -> None:
        self._pending = {room: _Invite(**invite) for room, invite in saved.items()}

    def saved(self) -> Json:
        return {
            room: {"sender": invite.sender, "direct": invite.direct, "encrypted": invite.encrypted}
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
                log.info("ignored an invitation", room=room, by=invite.sender, why="not_allowed")
                invite.due = math.inf
            elif await self._join(room, invite):
                del self._pending[room]
                joined = True
            self._feed.heartbeat()
        ignored = [room for room, invite in self._pending.items() if invite.due == math.inf]
        for room in ignored[:-MOST_IGNORED]:
            del self._pending[room]
        return joined

    async def _join(self, room: str, invite: _Invite) -> bool:
        try:
            if invite.encrypted:
                await self._encryption.prepare()  # so that clients find our keys when we appear
            if invite.direct:
                await self._rooms.mark_direct(room, invite.sender)
            await self._server.call("POST", path("v3/join/{}", room), json={})
        except (Unavailable, Refused) as error:
            asked = error.retry_after if isinstance(error, Unavailable) else None
            wait = max(invite.wait, asked or 0)
            invite.due = self._clock.monotonic() + wait
            invite.wait = min(invite.wait * 2, _LONGEST_WAIT)
            log.warning("could not join a room", room=room, why=str(error), next_try_in=wait)
            return False
        log.info("joined a room", room=room, invited_by=invite.sender)
        return True
