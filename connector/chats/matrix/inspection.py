"""What `init` and `doctor` ask about a Matrix account."""

from datetime import datetime

from connector.chats.matrix import encryption
from connector.chats.matrix.client import Client
from connector.chats.matrix.events import dig
from connector.chats.matrix.transport import Rejected, path
from connector.ports import Finding, Person, http
from connector.ports.settings import is_loopback

_OLDEST_SPEC = 11  # v1.11 brought the endpoints for files


class Inspection:
    def __init__(self, client: Client) -> None:
        self._settings = client.settings
        self._server = client.server
        self._rooms = client.rooms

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
        joined = dig(await self._server.get("v3/joined_rooms"), list, "joined_rooms")
        return [
            self._check_address(),
            await self._check_version(),
            self._check_rooms(joined),
            await self._check_encryption(joined),
        ]

    def _check_address(self) -> Finding:
        url = self._server.transport.url
        if url.startswith("https:") or is_loopback(url):
            return Finding("connection", True, url)
        fix = "use an https:// address in `chat.matrix.homeserver`"
        return Finding("connection", False, f"the token travels to {url} in the clear", fix)

    async def _check_version(self) -> Finding:
        versions = map(str, dig(await self._server.get("versions"), list, "versions"))
        minors = [version.removeprefix("v1.") for version in versions]
        newest = max((int(minor) for minor in minors if minor.isdecimal()), default=0)
        if newest >= _OLDEST_SPEC:
            return Finding("version", True, f"the homeserver speaks Matrix v1.{newest}")
        detail = f"files need Matrix v1.{_OLDEST_SPEC}, which the homeserver does not offer"
        return Finding("version", False, detail, "upgrade the homeserver")

    def _check_rooms(self, joined: list[str]) -> Finding:
        if absent := [room for room in self._settings.channels if room not in joined]:
            fix = "have an allowed person invite it, or correct `chat.matrix.channels`"
            return Finding("rooms", False, f"the bot is not in {', '.join(absent)}", fix)
        detail = f"{len(joined)} joined; it joins where an allowed person invites it"
        return Finding("rooms", True, detail)

    async def _check_encryption(self, joined: list[str]) -> Finding:
        if encryption.is_installed():
            return Finding("encryption", True, "installed")
        served = [room for room in joined if room in (self._settings.channels or joined)]
        locked = [room for room in served if await self._rooms.is_encrypted(room)]
        fix = "pip install 'chat-connector[e2ee]'"
        if locked:
            return Finding("encryption", False, f"cannot read {', '.join(locked)}", fix)
        return Finding("encryption", True, "not installed; most direct chats will need it", fix)
