"""Who the bot is, and its servers, channels and roles."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from connector.chats.discord import permissions
from connector.chats.discord.api import Api
from connector.chats.discord.incoming import Place
from connector.chats.discord.payloads import (
    FORUMS,
    STARTS_THREADS,
    VOICES,
    Channel,
    Guild,
    Member,
    Role,
    Threads,
    User,
)
from connector.chats.discord.permissions import Permission

_GUILDS_PER_PAGE = 200
_MOST_REMEMBERED = 5_000  # channels and threads


@dataclass(frozen=True, slots=True)
class Access:
    """A channel that people can write in, and what the bot may do there."""

    channel: Channel
    granted: Permission

    @property
    def label(self) -> str:
        return f"#{self.channel.name}"

    def is_called(self, name: str) -> bool:
        return name.casefold() in (str(self.channel.id), self.label.casefold())


def served(channels: Iterable[Access], names: Sequence[str]) -> list[Access]:
    """Pick the channels that the `channels` setting names. With no names, that is all."""
    return [each for each in channels if not names or any(map(each.is_called, names))]


class Directory:
    """Lists are always fetched afresh. What they held is remembered, for reading messages."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._me: User | None = None
        self._channels: dict[int, Channel] = {}
        self._roles: dict[int, list[Role]] = {}

    async def me(self, *, fresh: bool = False) -> User:
        if fresh or self._me is None:
            self._me = await self._api.get(User, "/users/@me")
        return self._me

    async def guilds(self) -> list[Guild]:
        found: list[Guild] = []
        while True:
            after = found[-1].id if found else 0
            page = await self._api.get_all(
                Guild, "/users/@me/guilds", after=after, limit=_GUILDS_PER_PAGE
            )
            found += page
            if len(page) < _GUILDS_PER_PAGE:
                return found

    async def channels(self, guild: Guild) -> list[Access]:
        """List a server's channels, those hidden from the bot too."""
        me, path = await self.me(), f"/guilds/{guild.id}"
        roles = self._roles[guild.id] = await self._api.get_all(Role, f"{path}/roles")
        held = (await self._api.get(Member, f"{path}/members/{me.id}")).roles
        return [
            Access(channel, permissions.granted(channel, roles, held, me.id))
            for channel in map(self.remember, await self._api.get_all(Channel, f"{path}/channels"))
            if channel.type in (*STARTS_THREADS, *FORUMS, *VOICES)
        ]

    async def active_threads(self, guild: Guild) -> list[Channel]:
        return (await self._api.get(Threads, f"/guilds/{guild.id}/threads/active")).threads

    async def channel(self, channel_id: int | str) -> Channel:
        known = self._channels.get(int(channel_id))
        return known or self.remember(await self._api.get(Channel, f"/channels/{channel_id}"))

    async def place(self, channel_id: int | str) -> Place:
        """Gather what it takes to read the messages of a channel or a thread."""
        channel = await self.channel(channel_id)
        guild = channel.guild_id
        if guild and guild not in self._roles:
            self._roles[guild] = await self._api.get_all(Role, f"/guilds/{guild}/roles")
        roles = self._roles[guild] if guild else []
        return Place(channel, (await self.me()).id, roles, self._channels)

    def remember(self, channel: Channel) -> Channel:
        self._channels.pop(channel.id, None)
        self._channels[channel.id] = channel
        if len(self._channels) > _MOST_REMEMBERED:
            del self._channels[next(iter(self._channels))]
        return channel
