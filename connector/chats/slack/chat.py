"""The chat port, for Slack."""

from collections import deque
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from connector.chats.slack import outgoing
from connector.chats.slack.api import Api, Declined, Json, pages, required
from connector.chats.slack.channels import joined_channels, resolve
from connector.chats.slack.checks import check_app
from connector.chats.slack.files import Files
from connector.chats.slack.incoming import is_ours, people_in, to_message
from connector.chats.slack.listener import Listener
from connector.chats.slack.payloads import Posted, parse_message
from connector.chats.slack.people import People
from connector.chats.slack.settings import SlackSettings
from connector.chats.slack.timestamps import from_ts, to_ts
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
    Sent,
    Signal,
    Unavailable,
    markup,
)

# Old posts are found by this name, so it stays. With a dot in it, Slack would drop the metadata.
MARKER = "connector_post"
SEARCH_MARGIN = timedelta(minutes=5)

_EMOJI = {Signal.WAITING: "hourglass_flowing_sand", Signal.WORKING: "eyes"}
_BAD_LAYOUT = ("invalid_blocks", "msg_blocks_too_long", "msg_blocks_too_many")


class SlackChat:
    follow_ups = True
    edit_interval = 1.5  # Slack allows 50 updates a minute

    def __init__(self, settings: SlackSettings, notes: Notes, clock: Clock) -> None:
        self._settings = settings
        self._clock = clock
        self._api = Api(settings, clock)
        self._people = People(self._api, clock)
        self._files = Files(self._api, settings, notes, clock)

    async def listen(self, feed: Feed) -> None:
        async with aclosing(self._api.with_new_connections()) as api:
            await Listener(self._settings, api, self._people, self._clock, feed).run()

    async def history(self, before: Address, limit: int) -> list[Message]:
        if before.thread in (None, before.message_id) or limit < 1:
            return []
        opener: list[Posted] = []
        replies: deque[Posted] = deque(maxlen=limit)
        async for posted in self._read(before, latest=before.message_id):
            if posted.spoken and posted.ts == before.thread:
                opener = [posted]
            elif posted.spoken and posted.written_at < from_ts(before.message_id):
                replies.append(posted)
        if opener and len(replies) == limit:
            replies.popleft()
        return await self._to_messages([*opener, *replies])

    async def channel_history(self, before: Address, limit: int) -> list[Message]:
        bounds = {"latest": before.message_id} if before.thread else {}
        newest_first: list[Posted] = []
        async with aclosing(self._read(replace(before, thread=None), **bounds)) as found:
            while len(newest_first) < limit and (posted := await anext(found, None)):
                if posted.spoken:
                    newest_first.append(posted)
        return await self._to_messages(newest_first[::-1])

    async def list_channels(self) -> Mapping[str, str]:
        joined = await joined_channels(self._api, self._api.call)
        return {channel: name and f"#{name}" for channel, name in joined.items()}

    async def resolve_channels(self, names: Sequence[str]) -> Mapping[str, Sequence[str]]:
        joined = await joined_channels(self._api, self._api.call)
        return {name: [channel] for name, channel in resolve(names, joined).items()}

    def split(self, markdown: str) -> list[str]:
        return markup.split(markdown, outgoing.fits)

    async def send(self, post: Post) -> Sent:
        post = outgoing.without_empty_file(post)
        if post.file:
            return Sent(await self._files.upload(post.file, post))
        answer = await self._write(
            "chat.postMessage",
            post,
            thread_ts=post.to.thread,
            metadata={"event_type": MARKER, "event_payload": {"key": post.key}},
            unfurl_links=False,
            unfurl_media=False,
        )
        ts = required(answer, "ts", str)
        return Sent(ts, from_ts(ts))

    async def find(self, post: Post) -> Sent | None:
        post = outgoing.without_empty_file(post)
        try:
            ours = await self._ours_since(post)
        except Declined as error:  # which says nothing of the post
            raise Unavailable(f"cannot look for an earlier copy: {error}") from None
        if post.file:
            return await self._files.find(post.file, post, ours)
        return next((Sent(p.ts, p.written_at) for p in ours if _has_marker(p, post)), None)

    async def edit(self, post: Post, message_id: str) -> None:
        await self._write("chat.update", post, ts=message_id)

    async def react(self, to: Address, signal: Signal) -> None:
        try:
            await self._api.call(
                "reactions.add", channel=to.channel, timestamp=to.message_id, name=_EMOJI[signal]
            )
        except Declined as error:
            if error.code != "already_reacted":
                raise

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        return await self._files.download(attachment, max_bytes)

    async def whoami(self) -> Person:
        bot = await self._api.identity()
        return Person(bot.user_id, bot.name)

    async def check(self) -> list[Finding]:
        return await check_app(self._api, self._settings.channels)

    async def server_time(self) -> datetime | None:
        return await self._api.time()

    async def person(self, person_id: str) -> Person | None:
        return await self._people.person(person_id)

    async def search_people(self, name: str) -> list[Person]:
        return await self._people.search(name)

    async def aclose(self) -> None:
        await self._people.aclose()
        await self._api.aclose()

    async def _to_messages(self, said: list[Posted]) -> list[Message]:
        people = (person for posted in said for person in people_in(posted))
        names = await self._people.names(people, timeout=5.0)
        bot = await self._api.identity()
        return [to_message(posted, bot, names) for posted in said]

    async def _ours_since(self, post: Post) -> list[Posted]:
        """List our messages since the post was made. Any app can copy a marker, but not these."""
        now = await self._api.time()
        bot = await self._api.identity()
        found = self._read(
            post.to,
            oldest=to_ts(post.earliest(self._clock.now(), now) - SEARCH_MARGIN),
            latest=to_ts(now + SEARCH_MARGIN),
            include_all_metadata=True,
        )
        return [posted async for posted in found if is_ours(posted, bot)]

    async def _write(self, method: str, post: Post, **arguments: Any) -> Json:
        arguments["channel"] = post.to.channel
        if post.choices and not (await self._api.identity()).is_interactive:
            post = replace(post, choices=())  # a press would show an error, and reach nobody
        try:
            return await self._api.call(method, **outgoing.content(post), **arguments)
        except Declined as error:
            if error.code not in _BAD_LAYOUT:
                raise
        # Nothing was written, and an unformatted answer is better than none.
        return await self._api.call(method, **outgoing.content(post, plain=True), **arguments)

    async def _read(self, place: Address, **arguments: Any) -> AsyncGenerator[Posted]:
        """Yield the thread's messages, or the channel's where there is no thread."""
        method = "conversations.history"
        if place.thread:
            method, arguments["ts"] = "conversations.replies", place.thread
        found = pages(self._api.call, method, "messages", channel=place.channel, **arguments)
        try:
            async for raw in found:
                if isinstance(posted := parse_message(raw, place.channel), Posted):
                    yield posted
        except Declined as error:
            if error.code != "thread_not_found":
                raise


def _has_marker(posted: Posted, post: Post) -> bool:
    marker = posted.metadata.get("event_type"), posted.metadata.get("event_payload")
    return marker == (MARKER, {"key": post.key})
