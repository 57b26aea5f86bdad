"""Reads from history what the gateway may have missed, and moves the checkpoint.

Listings give each channel's and thread's last message id, so only those with news are read.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import timedelta

from connector.chats.discord import events, history, snowflakes
from connector.chats.discord.api import Api, Code, Unreachable, ignoring
from connector.chats.discord.checkpoint import Checkpoint
from connector.chats.discord.directory import Access, Directory, served
from connector.chats.discord.payloads import (
    FORUMS,
    VOICES,
    Channel,
    Guild,
    Kind,
    Posted,
    Threads,
    describe,
)
from connector.chats.discord.permissions import Permission
from connector.ports import (
    ChatError,
    Feed,
    FeedEvent,
    Notes,
    Refused,
    SignInRefused,
    Throttled,
    Unavailable,
)

_GIVE_UP_AFTER = timedelta(days=7)  # on a channel or a server that the bot no longer sees
_DIRECT_CHATS = "direct_chats"  # a note: each allowed person's id, to their direct chat's


def server_key(guild_id: int | None) -> str:
    return f"server {guild_id}"


class Sweep:
    """One pass over all that the bot can read."""

    def __init__(
        self,
        api: Api,
        directory: Directory,
        notes: Notes,
        feed: Feed,
        served_names: Sequence[str],
        checkpoint: Checkpoint,
    ) -> None:
        self.began = snowflakes.at(api.now())
        self.found: list[int] = []  # the id of the newest message on each page
        self.incomplete = False  # something failed that may well work soon
        self._api = api
        self._directory = directory
        self._notes = notes
        self._feed = feed
        self._names = served_names
        self._from = checkpoint
        self._reached: dict[str, int] = {}

    async def run(self) -> Checkpoint:
        await self._direct_chats()
        for guild in await self._directory.guilds():
            async with self._guarded(server_key(guild.id)):
                await self._server(guild)
        # What was not met keeps its place for a while: it may only be out of reach just now.
        for key, position in self._from.read.items():
            if key not in self._reached and self._is_recent(position):
                self._reached[key] = position
            elif key not in self._reached:
                await self._feed.report_channel(key, None)
        return Checkpoint(self._from.since, self.began, self._reached)

    async def thread(self, channel_id: str, thread_id: str) -> None:
        """Read one thread ahead of the others, so that its work need not wait for them."""
        try:
            channel = await self._directory.channel(channel_id)
            floor = self._from.floor(channel_id, server_key(channel.guild_id))
            if channel.type not in FORUMS and (thread_id == channel_id or int(thread_id) > floor):
                await self._read(channel.id, floor)  # it has the message that opens the thread
            if thread_id != channel_id:
                await self._read(int(thread_id), floor)
        except ChatError:
            return  # the sweep itself will meet this error, and report it
        await self._feed.thread_caught_up(channel_id, thread_id)

    @asynccontextmanager
    async def _guarded(self, key: str, *fallbacks: str) -> AsyncIterator[None]:
        """Move one server's or channel's position if the block succeeds, and report it if not."""
        self._feed.heartbeat()
        try:
            yield
        except (Unreachable, Throttled, SignInRefused):
            raise
        except ChatError as error:
            self.incomplete |= isinstance(error, Unavailable)
            self._reached[key] = self._from.position(key, *fallbacks)
            await self._feed.report_channel(key, str(error))
        else:
            self._reached[key] = self.began
            await self._feed.report_channel(key, None)

    async def _direct_chats(self) -> None:
        """A bot cannot list its direct chats, so open one with each allowed person, once."""
        known: dict[str, str] = await self._notes.get(_DIRECT_CHATS) or {}
        for person in await self._feed.allowed_people():
            key = f"direct chat with {person}"
            async with self._guarded(key):
                if person not in known:
                    body = {"recipient_id": person}
                    opened = await self._api.post(Channel, "/users/@me/channels", body)
                    known[person] = str(opened.id)
                    await self._notes.put(_DIRECT_CHATS, known)
                chat = self._directory.remember(Channel(id=int(known[person]), type=Kind.DIRECT))
                await self._read(chat.id, self._from.floor(key))

    async def _server(self, guild: Guild) -> None:
        server = server_key(guild.id)
        channels = self._to_read(await self._directory.channels(guild))
        active = await self._directory.active_threads(guild) if channels else []
        seen: set[int] = set()
        for access in channels:
            key = str(access.channel.id)
            async with self._guarded(key, server):
                seen |= await self._channel(access, active, self._from.floor(key, server))
        # A thread that was reopened between the two kinds of listing was in neither.
        read = {a.channel.id for a in channels if self._reached[str(a.channel.id)] == self.began}
        for thread in await self._directory.active_threads(guild) if read else []:
            if thread.home in read and thread.id not in seen:
                async with self._guarded(str(thread.home), server):
                    await self._read_if_new(thread, self._from.floor(str(thread.home), server))
                if self._reached[str(thread.home)] != self.began:
                    read.remove(thread.home)

    def _to_read(self, channels: list[Access]) -> list[Access]:
        """Pick the served channels that the bot sees, and those that it saw until lately."""
        named = {access.channel.id for access in served(channels, self._names)}
        # One that has been renamed is still served, under the name that now matches nothing.
        lost_name = any(n.startswith("#") and not served(channels, [n]) for n in self._names)

        def is_wanted(access: Access) -> bool:
            position = self._from.read.get(str(access.channel.id))
            if access.channel.id not in named and not (lost_name and position):
                return False
            return bool(access.granted or (position and self._is_recent(position)))

        return list(filter(is_wanted, channels))

    async def _channel(self, access: Access, active: list[Channel], floor: int) -> set[int]:
        """Read a channel and its threads, and return the ids of those threads."""
        channel = access.channel
        if not access.granted:
            raise Refused(f"the bot can no longer see {access.label}")
        if Permission.READ_MESSAGE_HISTORY not in access.granted:  # Discord would return nothing
            raise Refused(f"the bot lacks Read Message History in {access.label}")
        if channel.type not in FORUMS:
            await self._read_if_new(channel, floor)
        threads = {thread.id: thread for thread in active if thread.home == channel.id}
        if channel.type not in VOICES:
            threads |= {thread.id: thread async for thread in self._archived(channel, floor)}
        for thread in threads.values():
            await self._read_if_new(thread, floor)
        return set(threads)

    async def _archived(self, channel: Channel, floor: int) -> AsyncIterator[Channel]:
        """Yield the public threads archived since `floor`, and the bot's private ones."""
        path, bound = f"/channels/{channel.id}", dict[str, str]()
        while True:
            page = await self._api.get(
                Threads, f"{path}/threads/archived/public", limit=100, **bound
            )
            for thread in page.threads:
                yield thread
            last = page.threads[-1].thread_metadata if page.threads else None
            oldest = last.archive_timestamp if last else None
            if not page.has_more or oldest is None or snowflakes.at(oldest) < floor:
                break
            bound = {"before": oldest.isoformat()}
        bound, more = {}, channel.type == Kind.TEXT
        while more:  # these come by id, not by when they were archived
            joined = f"{path}/users/@me/threads/archived/private"
            page = await self._api.get(Threads, joined, limit=100, **bound)
            for thread in page.threads:
                bound = {"before": str(thread.id)}
                yield thread
            more = page.has_more and bool(page.threads)

    async def _read_if_new(self, channel: Channel, floor: int) -> None:
        if (channel.last_message_id or 0) > floor:
            await self._read(self._directory.remember(channel).id, floor)

    async def _read(self, channel_id: int, floor: int) -> None:
        with ignoring(Code.UNKNOWN_CHANNEL):  # deleted just now, or a thread not yet opened
            place = await self._directory.place(channel_id)
            async for page in history.pages_after(self._api, channel_id, floor):
                found: list[FeedEvent] = []
                for unread in page:
                    try:
                        found += events.of_posted(Posted.model_validate(dict(unread)), place)
                    except Exception as error:
                        home = str(place.channel.home)
                        await self._feed.report_skipped(home, str(unread.id), describe(error))
                self.found += [unread.id for unread in page[-1:]]
                self._feed.heartbeat()
                if found:
                    await self._feed.deliver(found, more=True)

    def _is_recent(self, position: int) -> bool:
        return position > snowflakes.earlier(self.began, _GIVE_UP_AFTER)
