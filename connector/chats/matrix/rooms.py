"""What we know of each room. The sync loop keeps it true, so a mention costs no look-up."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from typing import Generic, TypeVar

from connector.chats.matrix.events import ENCRYPTION, MEMBER, Event, Json, dig, storable
from connector.chats.matrix.homeserver import Homeserver
from connector.chats.matrix.transport import Rejected, path
from connector.ports import Unavailable

V = TypeVar("V")

_DIRECT = "m.direct"


class _Cache(Generic[V]):
    def __init__(self, size: int) -> None:
        self._size = size
        self._values: dict[Hashable, V] = {}
        self._changes = 0
        self._loading = asyncio.Lock()

    async def get(self, key: Hashable, load: Callable[[], Awaitable[V]]) -> V:
        if key in self._values:
            return self._values[key]
        async with self._loading:
            if key in self._values:
                return self._values[key]
            before = self._changes
            value = await load()
            if self._changes == before:  # otherwise a sync has brought newer state
                self.put(key, value)
            return self._values.get(key, value)

    def put(self, key: Hashable, value: V) -> None:
        self.forget(key)
        self._values[key] = value
        if len(self._values) > self._size:
            del self._values[next(iter(self._values))]

    def forget(self, key: Hashable) -> None:
        self._changes += 1
        self._values.pop(key, None)

    def clear(self) -> None:
        self._changes += 1
        self._values.clear()


class Rooms:
    def __init__(self, server: Homeserver) -> None:
        self._server = server
        self._following = False
        self._names = _Cache[str](5000)
        self._encryption = _Cache[Json | None](5000)
        self._members = _Cache[Mapping[str, str]](500)
        self._direct = _Cache[frozenset[str]](1)

    def follow(self, following: bool) -> None:
        """Say whether a sync is running. If not, nothing that guards a secret is cached."""
        if following != self._following:
            self._following = following
            self._encryption.clear()
            self._members.clear()
            self._direct.clear()

    def observe(self, room: str, events: Iterable[Event], *, after_gap: bool) -> None:
        if after_gap:
            self._members.forget(room)
        for event in events:
            if event.type == ENCRYPTION and event.raw.get("state_key") == "":
                self._encryption.put(room, event.content)
            elif event.type == MEMBER:
                self._members.forget(room)
                self._names.put((room, dig(event.raw, str, "state_key")), _name_in(event.content))

    async def name(self, room: str, user: str) -> str:
        """Return the user's display name, or their id if that cannot be had."""

        async def load() -> str:
            try:
                return _name_in(await self._server.get(_state(room, MEMBER, user)))
            except Rejected:
                return ""

        try:
            return await self._names.get((room, user), load) or user
        except Unavailable:
            return user

    async def title(self, room: str) -> str:
        """Name the room as a client does: by its name, its address, or who else is in it."""
        for kind, key in (("m.room.name", "name"), ("m.room.canonical_alias", "alias")):
            with suppress(Rejected):
                if title := dig(await self._server.get(_state(room, kind, "")), str, key):
                    return title
        me, members = await self._server.me(), await self.members_if_known(room)
        return ", ".join(sorted(name or user for user, name in members.items() if user != me)[:3])

    async def is_encrypted(self, room: str) -> bool:
        return await self.encryption(room) is not None

    async def encryption(self, room: str) -> Json | None:
        """Return the room's settings for encryption, or None if it has none."""

        async def load() -> Json | None:
            return await self._server.get_or_none(_state(room, ENCRYPTION, ""))

        return await (self._encryption.get(room, load) if self._following else load())

    async def members(self, room: str) -> Mapping[str, str]:
        """Map each member's id to their display name."""

        async def load() -> Mapping[str, str]:
            answer = await self._server.get(path("v3/rooms/{}/joined_members", room))
            joined = dig(answer, dict, "joined")
            return {user: dig(joined, str, user, "display_name") for user in joined}

        return await (self._members.get(room, load) if self._following else load())

    async def members_if_known(self, room: str) -> Mapping[str, str]:
        try:
            return await self.members(room)
        except (Rejected, Unavailable):
            return {}

    async def is_direct(self, room: str) -> bool:
        """Whether the room was opened as a direct chat, and nobody has been added."""

        async def load() -> frozenset[str]:
            chats = await self._server.account_data(_DIRECT)
            return frozenset(str(room) for user in chats for room in dig(chats, list, user))

        if room not in await self._direct.get(None, load):
            return False
        try:
            return len(await self.members(room)) <= 2
        except Rejected:  # we were removed
            return False

    async def mark_direct(self, room: str, user: str) -> None:
        """Record a direct chat in the account's data, since only the invitation says so."""
        chats = await self._server.account_data(_DIRECT)
        if room not in (known := dig(chats, list, user)):
            await self._server.set_account_data(_DIRECT, chats | {user: [*known, room]})
        self._direct.clear()


def _state(room: str, kind: str, key: str) -> str:
    return path("v3/rooms/{}/state/{}/{}", room, kind, key)


def _name_in(member: Json) -> str:
    return storable(dig(member, str, "displayname")[:256])
