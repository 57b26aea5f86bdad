"""The chat port, for Discord."""

import re
from collections.abc import Mapping, Sequence
from contextlib import aclosing, suppress
from datetime import datetime
from urllib.parse import quote

import structlog

from connector.chats.discord import outgoing, snowflakes
from connector.chats.discord.api import Api, Code, ignoring
from connector.chats.discord.checks import check_bot
from connector.chats.discord.directory import Access, Directory, served
from connector.chats.discord.history import History, source_of
from connector.chats.discord.payloads import Member, User
from connector.chats.discord.posting import Poster
from connector.chats.discord.rate_limits import RateLimits
from connector.chats.discord.settings import DiscordSettings
from connector.chats.discord.sign_ins import SignIns
from connector.ports import (
    Address,
    Attachment,
    ChatContext,
    Feed,
    Finding,
    Message,
    Person,
    Post,
    Refused,
    Sent,
    Signal,
    markup,
)

log = structlog.get_logger()

_EMOJI = {Signal.WAITING: "⏳", Signal.WORKING: "👀"}


class DiscordChat:
    follow_ups = True
    edit_interval = 1.5

    def __init__(self, settings: DiscordSettings, context: ChatContext) -> None:
        self._settings = settings
        self._context = context
        self._limits = RateLimits(context.clock)
        self._api = Api(settings, context.clock, self._limits)
        self._directory = Directory(self._api)
        self._history = History(self._api, self._directory)
        self._poster = Poster(self._api, self._directory, context.clock)

    async def listen(self, feed: Feed) -> None:
        from connector.chats.discord.listener import Listener  # only this needs discord.py

        with_new_connections = Api(self._settings, self._context.clock, self._limits)
        async with aclosing(with_new_connections) as api:
            await Listener(self._settings, self._context, api, feed).run()

    async def history(self, before: Address, limit: int) -> list[Message]:
        return await self._history.of_thread(before, limit)

    async def channel_history(self, before: Address, limit: int) -> list[Message]:
        return await self._history.of_channel(before, limit)

    async def replied_to(self, reply: Address, message_id: str) -> Message | None:
        return await self._history.replied_to(reply, message_id)

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        return await self._history.download(attachment, max_bytes)

    def split(self, markdown: str) -> list[str]:
        return markup.split(markdown, outgoing.fits)

    async def send(self, post: Post) -> Sent:
        return await self._poster.send(post)

    async def find(self, post: Post) -> Sent | None:
        return await self._poster.find(post)

    async def edit(self, post: Post, message_id: str) -> None:
        await self._poster.edit(post, message_id)

    async def react(self, to: Address, signal: Signal) -> None:
        message = f"/channels/{source_of(to)}/messages/{to.message_id}"
        await self._api.call("PUT", f"{message}/reactions/{quote(_EMOJI[signal])}/@me")

    async def list_channels(self) -> Mapping[str, str]:
        return {str(each.channel.id): each.label for each in await self._channels() if each.granted}

    async def resolve_channels(self, names: Sequence[str]) -> Mapping[str, Sequence[str]]:
        channels, found = await self._channels(), {}
        for name in names:
            matches = [each.channel for each in served(channels, [name])]
            if not matches and name.isdecimal():  # a direct chat is in no server's list
                with suppress(Refused):
                    matches = [await self._directory.channel(name)]
            if len(matches) > 1:
                log.warning("several channels have this name, so write the id", name=name)
            elif matches and matches[0].home == matches[0].id:
                found[name] = [str(matches[0].id)]
        return found

    async def whoami(self) -> Person:
        return _as_person(await self._directory.me())

    async def check(self) -> list[Finding]:
        sign_ins = SignIns(self._context.notes)
        return await check_bot(self._api, self._directory, sign_ins, self._settings.channels)

    async def server_time(self) -> datetime | None:
        await self._directory.me(fresh=True)
        return self._api.now()

    async def person(self, person_id: str) -> Person | None:
        if re.fullmatch(snowflakes.PATTERN, person_id):
            with ignoring(Code.UNKNOWN_USER):
                return _as_person(await self._api.get(User, f"/users/{person_id}"))
        return None

    async def search_people(self, name: str) -> list[Person]:
        found: dict[int, User] = {}
        for guild in await self._directory.guilds():
            path, query = f"/guilds/{guild.id}/members/search", name.removeprefix("@")[:100]
            for member in await self._api.get_all(Member, path, query=query, limit=25):
                found[member.user.id] = member.user
        return [_as_person(user) for user in found.values() if not user.bot]

    async def aclose(self) -> None:
        await self._api.aclose()

    async def _channels(self) -> list[Access]:
        channels: list[Access] = []
        for guild in await self._directory.guilds():
            with suppress(Refused):
                channels += await self._directory.channels(guild)
        return channels


def _as_person(user: User) -> Person:
    """Give the user name, which is unique. Anyone can take any display name."""
    return Person(str(user.id), user.username)
