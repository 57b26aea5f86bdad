"""Which rooms the configuration means: by an id or an alias, and through upgrades."""

from collections.abc import Mapping, Sequence

from connector.chats.matrix.events import dig
from connector.chats.matrix.homeserver import Homeserver
from connector.chats.matrix.transport import Rejected, path
from connector.ports import Notes, Unavailable

_UPGRADES = "upgrades"  # a note: each upgraded room's successor


class Channels:
    def __init__(self, server: Homeserver, notes: Notes, served: Sequence[str]) -> None:
        self._server = server
        self._notes = notes
        self._served = served

    async def joined(self) -> list[str]:
        return dig(await self._server.get("v3/joined_rooms"), list, "joined_rooms")

    async def resolve(self, names: Sequence[str]) -> dict[str, list[str]]:
        """Map each name of a room that we are in to its ids, the present one first."""
        joined, upgrades = set(await self.joined()), await self._upgrades()
        found = {}
        for name in names:
            room = await self._look_up(name) if name.startswith("#") else name
            if room and joined & set(versions := _versions(room, upgrades)):
                found[name] = versions
        return found

    async def serves(self, room: str) -> bool:
        if not self._served or room in self._served:
            return True
        return any(room in ids for ids in (await self.resolve(self._served)).values())

    async def record_upgrade(self, old: str, new: str) -> None:
        await self._notes.put(_UPGRADES, {**await self._upgrades(), old: new})

    async def is_successor(self, room: str) -> bool:
        return room in (await self._upgrades()).values()

    async def _upgrades(self) -> Mapping[str, str]:
        return await self._notes.get(_UPGRADES) or {}

    async def _look_up(self, alias: str) -> str | None:
        try:
            answer = await self._server.get(path("v3/directory/room/{}", alias))
        except Rejected:
            return None
        except Unavailable:
            if alias.partition(":")[2] == (await self._server.me()).partition(":")[2]:
                raise
            return None  # another server is away, which must not keep us from reading ours
        return dig(answer, str, "room_id")


def _versions(room: str, upgrades: Mapping[str, str]) -> list[str]:
    """List the room with all that it was upgraded from and to, the newest first."""
    downgrades = {new: old for old, new in upgrades.items()}
    versions = [room]
    while (newer := upgrades.get(versions[0])) and newer not in versions:
        versions.insert(0, newer)
    while (older := downgrades.get(versions[-1])) and older not in versions:
        versions.append(older)
    return versions
