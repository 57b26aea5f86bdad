"""What `init` and `doctor` ask about a Matrix account."""

from collections.abc import Collection
from datetime import datetime

from connector.chats.matrix import encryption
from connector.chats.matrix.client import Client
from connector.chats.matrix.events import dig
from connector.chats.matrix.transport import Rejected, path
from connector.ports import Finding, Person, Refused, Unavailable, how_to_add_extra, http
from connector.ports.settings import is_loopback


class Inspection:
    def __init__(self, client: Client) -> None:
        self._settings = client.settings
        self._server = client.server
        self._rooms = client.rooms
        self._channels = client.channels
        self._timeline = client.timeline
        self._encryption = client.encryption

    async def whoami(self) -> Person:
        await self._server.get("v3/account/whoami")  # a kept login may have ended since
        me = await self._server.me()
        return await self.person(me) or Person(me, me)

    async def server_time(self) -> datetime | None:
        async with self._server.transport.open("GET", "versions") as response:
            return http.server_time(response.headers)

    async def person(self, person_id: str) -> Person | None:
        if not person_id.startswith("@"):
            return None
        try:
            profile = await self._server.get(path("v3/profile/{}", person_id))
        except Rejected as error:
            # Some servers show a profile only to those who share a room with its owner.
            return Person(person_id, person_id) if error.status == 403 else None
        return Person(person_id, dig(profile, str, "displayname") or person_id)

    async def search_people(self, name: str) -> list[Person]:
        answer = await self._server.call(
            "POST", "v3/user_directory/search", json={"search_term": name, "limit": 20}
        )
        people = [
            Person(user, dig(found, str, "display_name") or user)
            for found in dig(answer, list, "results")
            if (user := dig(found, str, "user_id"))
        ]
        # The directory hides those who share no room with the bot, so also try the name as an id.
        server = (await self._server.me()).partition(":")[2]
        if guess := await self.person(f"@{name.lower().removeprefix('@')}:{server}"):
            people.insert(0, guess)
        return list({person.id: person for person in people}.values())

    async def check(self) -> list[Finding]:
        joined = await self._channels.joined()
        named = await self._channels.resolve(self._settings.channels)
        served = [ids[0] for ids in named.values()] if self._settings.channels else joined
        return [
            self._check_address(),
            await self._check_abilities(joined),
            self._check_rooms(joined, named),
            await self._check_encryption([room for room in served if room in joined]),
        ]

    def _check_address(self) -> Finding:
        url = self._server.transport.url
        if url.startswith("https:") or is_loopback(url):
            return Finding("connection", True, url)
        fix = "use an https:// address in `chat.matrix.homeserver`"
        return Finding("connection", False, f"the token travels to {url} in the clear", fix)

    async def _check_abilities(self, joined: list[str]) -> Finding:
        """Try the newer endpoints: a server may have them without advertising their version."""
        probes = {"files": "v1/media/config"}
        if joined and (event := await anext(self._timeline.back_from(joined[0], None), None)):
            probes["threads"] = path("v1/rooms/{}/relations/{}/m.thread", joined[0], event.id)
        for ability, endpoint in probes.items():
            try:
                await self._server.get(endpoint)
            except (Refused, Unavailable) as error:
                detail = f"the homeserver does not serve {ability}: {error}"
                return Finding("abilities", False, detail, "upgrade it to one with Matrix v1.11")
        return Finding("abilities", True, f"the homeserver serves {' and '.join(probes)}")

    def _check_rooms(self, joined: list[str], named: Collection[str]) -> Finding:
        if absent := [name for name in self._settings.channels if name not in named]:
            fix = "have an allowed person invite it, or correct `chat.matrix.channels`"
            return Finding("rooms", False, f"the bot is not in {', '.join(absent)}", fix)
        detail = f"{len(joined)} joined; it joins where an allowed person invites it"
        return Finding("rooms", True, detail)

    async def _check_encryption(self, served: list[str]) -> Finding:
        locked = [room for room in served if await self._rooms.is_encrypted(room)]
        if encryption.is_installed():
            return await self._check_identity(matters=bool(locked))
        fix = f"to add the extra `e2ee`, {how_to_add_extra('e2ee')}"
        if locked:
            return Finding("encryption", False, f"cannot read {', '.join(locked)}", fix)
        return Finding("encryption", True, "not installed; most direct chats will need it", fix)

    async def _check_identity(self, *, matters: bool) -> Finding:
        try:
            await self._encryption.identity().check()
        except Refused as error:
            detail = f"some clients will share no keys with the bot's unsigned device: {error}"
            fix = (
                "put the account's recovery key in `chat.matrix.recovery_key`, or run"
                ' `connector init` and answer "reset"'
            )
            return Finding("encryption", not matters, detail, fix)
        return Finding("encryption", True, "installed")
