"""Our comments, lines and boosts, each of which must appear once."""

import asyncio
import mimetypes
import uuid
from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import partial
from html import escape
from typing import Any, TypeVar

from basecamp import AsyncAccountClient, UsageError, mention_markup, with_mentions

from connector.chats.basecamp import rendering, richtext
from connector.chats.basecamp.api import Api, Rejected
from connector.chats.basecamp.payloads import Boost, Created, Recording, Stored
from connector.chats.basecamp.reading import Origin
from connector.chats.basecamp.recordings import Recordings, Thread
from connector.chats.basecamp.signin import READ_ONLY
from connector.ports import (
    Address,
    Clock,
    File,
    Post,
    Refused,
    Sent,
    Signal,
    SignInRefused,
    Unavailable,
    markup,
)

T = TypeVar("T")

MAX_HTML = 9_000  # Basecamp states no limit; its own clients split at 10,000 characters
MARK = "#connector-"
IN_FLIGHT = 120  # seconds in which a 422 may mean that our first try is still being stored
CLOCK_SLACK = timedelta(minutes=1)
BOOSTS = {Signal.WAITING: "⏳", Signal.WORKING: "👀"}


def split(markdown: str) -> list[str]:
    return markup.split(markdown, lambda part: len(rendering.to_html(part)) <= MAX_HTML)


class Poster:
    def __init__(self, api: Api, recordings: Recordings, clock: Clock) -> None:
        self._api = api
        self._recordings = recordings
        self._clock = clock
        self._refused_since: dict[str, float] = {}
        self._boosting = asyncio.Lock()

    async def send(self, post: Post) -> Sent:
        thread = await self._thread(post.to)
        if post.file:
            reply = await self._send_file(thread, post.file)
        elif thread.is_campfire:
            reply = await self._write(post, thread, lambda html: self._line(post, thread, html))
        else:
            reply = await self._write(post, thread, lambda html: self._comment(thread, html))
        created = _still_shown(reply)
        return Sent(str(created.id), created.created_at)

    async def find(self, post: Post) -> Sent | None:
        """Look for our copy in the thread. Only lines take an idempotency key, and for a day."""
        try:
            return await self._find(post)
        except Refused as error:  # which says nothing of the post
            raise Unavailable(f"cannot look for an earlier copy: {error}") from None

    async def _find(self, post: Post) -> Sent | None:
        thread = await self._thread(post.to)
        me = (await self._api.me()).id
        server_time, now = await self._api.server_time(), self._clock.now()
        earliest = post.earliest(now, server_time or now) - CLOCK_SLACK
        async for reply in self._recordings.newest_first(thread):
            if reply.created_at < earliest:
                break
            unclaimed = reply.creator.id == me and str(reply.id) not in post.claimed
            if unclaimed and _is_copy(reply, post):
                return Sent(str(reply.id), reply.created_at)
        return None

    async def edit(self, post: Post, message_id: str) -> None:
        thread, number = await self._thread(post.to), int(message_id)

        def update(account: AsyncAccountClient, html: str) -> Awaitable[object]:
            request: Awaitable[object] = (
                account.campfires.update_line(campfire_id=thread.id, line_id=number, content=html)
                if thread.is_campfire
                else account.comments.update(comment_id=number, content=html)
            )
            return request

        reply = await self._write(
            post, thread, lambda html: self._change(lambda a: update(a, html))
        )
        if thread.is_campfire:  # the update of a line answers with nothing
            where = {"campfire_id": thread.id, "line_id": number}
            reply = await self._api.call(lambda a: a.campfires.get_line(**where))
        _still_shown(reply)

    async def react(self, to: Address, signal: Signal) -> None:
        """Keep one boost on the message, replacing it as the request moves on."""
        if to.thread is None:
            return
        me, content = (await self._api.me()).id, BOOSTS[signal]
        on = Origin.read(to.ref).recording
        async with self._boosting:
            rows = await self._api.call(lambda a: a.boosts.list_recording_boosts(recording_id=on))
            ours = next((boost for boost in map(Boost.read, rows) if boost.booster.id == me), None)
            if ours is None:
                await self._change(
                    lambda a: a.boosts.create_recording_boost(recording_id=on, content=content)
                )
            elif ours.content != content:
                await self._change(
                    lambda a: a.boosts.update_boost(boost_id=ours.id, content=content)
                )

    async def _thread(self, to: Address) -> Thread:
        if to.thread is not None:
            return Thread.named(to.thread)
        if not to.channel.isdecimal():
            raise Refused(f"{to.channel!r} is not a project's id, the number in its address")
        campfire = await self._recordings.campfire_of(int(to.channel))
        if campfire is None:
            raise Refused(f"project {to.channel} has its Campfire switched off")
        return campfire

    async def _write(self, post: Post, thread: Thread, put: Callable[[str], Awaitable[T]]) -> T:
        """Write the post, and again without its mentions if Basecamp forbids that."""
        words = await asyncio.to_thread(rendering.to_html, post.text)
        html = f'{words}<a href="{MARK}{_uuid(post)}"></a>'
        wanted = dict.fromkeys([*([post.to.sender] if post.notify else []), *post.mentions])
        if people := list(filter(None, [await self._mentionable(id, thread) for id in wanted])):
            try:
                return await put(with_mentions(html, people))
            except Rejected as error:
                if error.status != 403:
                    raise
        return await put(html)

    async def _mentionable(self, person_id: str, thread: Thread) -> Any:
        if not person_id.isdecimal() or (thread.is_campfire and (await self._api.me()).is_agent):
            return None
        try:
            person = await self._api.call(lambda a: a.people.get(person_id=int(person_id)))
            mention_markup(person)
        except (Refused, UsageError):
            return None
        return person

    async def _comment(self, thread: Thread, html: str) -> Any:
        return await self._change(lambda a: a.comments.create(recording_id=thread.id, content=html))

    async def _line(self, post: Post, thread: Thread, html: str) -> Any:
        """Post a line. In a project's Campfire, it quotes the line that it answers."""
        line = {"content": html, "content_type": "text/html", "uuid": _uuid(post)}
        tries: list[dict[str, Any]] = [line]
        if post.to.thread is not None and not (origin := Origin.read(post.to.ref)).in_ping:
            tries.insert(0, {**line, "original_id": origin.recording})
        for body in tries:
            try:
                return await self._change(partial(_post_line, thread.id, body))
            except Rejected as error:
                if error.status != 422:
                    raise
                refusal = error
        # With no quoted line to blame, a 422 may mean that the same uuid is still being stored.
        now = self._clock.monotonic()
        if now - self._refused_since.setdefault(post.key, now) < IN_FLIGHT:
            raise Unavailable(str(refusal))
        del self._refused_since[post.key]
        raise refusal

    async def _send_file(self, thread: Thread, file: File) -> Any:
        kind = mimetypes.guess_type(file.name)[0] or "application/octet-stream"
        upload = {"content": file.content, "content_type": kind, "name": file.name}
        if thread.is_campfire:
            return await self._change(
                lambda a: a.campfires.create_upload(campfire_id=thread.id, **upload)
            )
        stored = Stored.read(await self._change(lambda a: a.attachments.create(**upload)))
        sgid = escape(stored.attachable_sgid)
        return await self._comment(thread, f'<bc-attachment sgid="{sgid}"></bc-attachment>')

    async def _change(self, request: Callable[[AsyncAccountClient], Awaitable[T]]) -> T:
        try:
            return await self._api.call(request)
        except Rejected as error:
            if error.status == 403 and self._api.sign_in.read_only:
                raise SignInRefused(READ_ONLY) from None
            raise


async def _post_line(campfire: int, body: dict[str, Any], account: AsyncAccountClient) -> Any:
    """Post a line directly: the SDK's method can send neither `uuid` nor `original_id`."""
    path = account.account_path(f"/chats/{campfire}/lines.json")
    return (await account.http.post(path, json_body=body)).json()


def _still_shown(reply: Any) -> Created:
    """Check a post that was just written. What is in the trash can be written to, unseen."""
    created = Created.read(reply)
    if created.status in ("trashed", "deleted"):
        raise Refused("the post, or its thread, is in Basecamp's trash")
    return created


def _uuid(post: Post) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{post.to.message_id}/{post.key}"))


def _is_copy(reply: Recording, post: Post) -> bool:
    """Whether this is our post: by its hidden link, or by its text if Basecamp dropped that."""
    if post.file:  # by size, since Basecamp may have tidied the name
        return [file.byte_size for file in reply.files] == [len(post.file.content)]
    if MARK in reply.body:
        return _uuid(post) in reply.body
    written = richtext.letters(markup.to_html(post.text))
    return not reply.files and richtext.letters(reply.body) == written
