"""The chat port, put together from the parts."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from datetime import datetime

from connector.chats.basecamp import posting, projects
from connector.chats.basecamp.api import Api, Rejected
from connector.chats.basecamp.live import LiveStream
from connector.chats.basecamp.payloads import Member
from connector.chats.basecamp.polling import Poller, fetch_page
from connector.chats.basecamp.reading import Reader
from connector.chats.basecamp.recordings import Recordings
from connector.chats.basecamp.rows import Rows
from connector.chats.basecamp.settings import BasecampSettings
from connector.chats.basecamp.signin import READ_ONLY, SignIn
from connector.chats.basecamp.sources import Source
from connector.chats.basecamp.watching import Watcher
from connector.ports import (
    Address,
    Attachment,
    Clock,
    Feed,
    Finding,
    Message,
    Notes,
    Person,
    Post,
    Refused,
    Sent,
    Signal,
    SignInRefused,
    http,
)


class BasecampChat:
    # People comment on a to-do for each other, so the bot speaks only when it is addressed.
    follow_ups = False
    # Comments are read at leisure, and all our calls share a limit of about five a second.
    edit_interval = 10.0

    def __init__(
        self, settings: BasecampSettings, sign_in: SignIn, notes: Notes, clock: Clock
    ) -> None:
        self._settings = settings
        self._clock = clock
        self._sign_in = sign_in
        self._pause = http.Pause(clock)  # all our calls share one rate limit
        self._api = Api(settings, sign_in, self._pause)
        recordings = Recordings(self._api)
        self._reader = Reader(self._api, recordings, clock)
        self._watcher = Watcher(self._api, recordings, notes, clock)
        self._poster = posting.Poster(self._api, recordings, clock)

    async def listen(self, feed: Feed) -> None:
        # A client of its own, so that each call starts on new connections.
        async with aclosing(Api(self._settings, self._sign_in, self._pause)) as api:
            source = await self._source(api)
            if self._sign_in.read_only:  # or the agent would work, and never be able to answer
                raise SignInRefused(READ_ONLY)
            rows = Rows(api, self._watcher, feed, self._clock)
            live = asyncio.create_task(LiveStream(api, source, rows, feed, self._clock).run())
            try:
                await Poller(api, source, rows, feed, self._clock).run(self._settings.poll)
            finally:
                live.cancel()
                await asyncio.wait([live])

    async def look_up(self, pointer: Message) -> Message | None:
        message = await self._reader.look_up(pointer)
        if message and message.subject:
            await self._watcher.watch(message)
        return message

    async def history(self, before: Address, limit: int) -> list[Message]:
        return await self._reader.history(before, limit)

    async def channel_history(self, before: Address, limit: int) -> list[Message]:
        return await self._reader.channel_history(before, limit)

    async def replied_to(self, reply: Address, message_id: str) -> Message | None:
        return await self._reader.replied_to(reply, message_id)

    async def list_channels(self) -> Mapping[str, str]:
        return {project.id: project.name for project in await projects.joined(self._api)}

    async def resolve_channels(self, names: Sequence[str]) -> Mapping[str, Sequence[str]]:
        return await projects.resolve(self._api, names)

    def split(self, markdown: str) -> list[str]:
        return posting.split(markdown)

    async def send(self, post: Post) -> Sent:
        return await self._poster.send(post)

    async def find(self, post: Post) -> Sent | None:
        return await self._poster.find(post)

    async def edit(self, post: Post, message_id: str) -> None:
        await self._poster.edit(post, message_id)

    async def react(self, to: Address, signal: Signal) -> None:
        await self._poster.react(to, signal)

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        """Fetch a file, checking Basecamp's stated size before the SDK buffers all of it."""
        if not attachment.ref["url"] or attachment.size is None:
            raise Refused("the file is not kept on Basecamp")
        http.check_size(attachment.size, max_bytes)
        file = await self._api.call(lambda a: a.download_url(attachment.ref["url"]))
        if len(file.body) != attachment.size:
            raise Refused("Basecamp sent something other than the file")
        return file.body

    async def whoami(self) -> Person:
        me = await self._api.me()
        return Person(me.id, me.name)

    async def check(self) -> list[Finding]:
        source = await self._source(self._api)
        findings = [await self._check_feed(source), await self._check_live_stream()]
        if self._sign_in.read_only:
            findings.append(Finding("scope", False, "the bot cannot post", READ_ONLY))
        return findings

    async def server_time(self) -> datetime | None:
        return await self._api.server_time()

    async def person(self, person_id: str) -> Person | None:
        if not person_id.isdecimal():
            return None
        try:
            found = await self._api.call(lambda a: a.people.get(person_id=int(person_id)))
        except Rejected as error:
            if error.status == 404:
                return None
            raise
        member = Member.read(found)
        return Person(member.id, member.name)

    async def search_people(self, name: str) -> list[Person]:
        everyone = map(Member.read, await self._api.call(lambda a: a.people.list()))
        wanted = name.strip().casefold()
        return [
            Person(member.id, member.name)
            for member in everyone
            if wanted in member.name.casefold() and not member.is_bot
        ]

    async def aclose(self) -> None:
        await self._api.aclose()
        await self._sign_in.aclose()

    async def _source(self, api: Api) -> Source:
        me = await api.me()
        return Source(inbox=me.is_agent and self._settings.feed == "auto", me=me.id)

    async def _check_feed(self, source: Source) -> Finding:
        what = "the agent's inbox" if source.inbox else "the event feed"
        try:
            await fetch_page(self._api, source, since="now")
        except Rejected as error:
            return Finding("feed", False, f"{what} cannot be read", str(self._api.shut_out(error)))
        return Finding("feed", True, f"{what} can be read")

    async def _check_live_stream(self) -> Finding:
        try:
            await self._api.call(lambda a: a.event_feed.create_stream_ticket())
        except Rejected:
            return Finding("live stream", True, "not offered, so mentions take up to a minute")
        return Finding("live stream", True, "offered")
