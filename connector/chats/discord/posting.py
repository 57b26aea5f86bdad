"""Sends, finds and edits our posts."""

from datetime import timedelta
from typing import Any

import structlog

from connector.chats.discord import history, outgoing, snowflakes
from connector.chats.discord.api import GONE, Api, Code, Declined, ignoring
from connector.chats.discord.directory import Directory
from connector.chats.discord.incoming import to_message
from connector.chats.discord.payloads import Posted, Unread
from connector.ports import Address, Clock, Post, Refused, Sent, Unavailable

log = structlog.get_logger()

_SEARCH_MARGIN = timedelta(minutes=5)
_LONGEST_TITLE = 50  # Discord allows 100, and an emoji may count as two
_NO_THREAD = (Code.UNKNOWN_CHANNEL, Code.MISSING_ACCESS, Code.MISSING_PERMISSIONS)


def _destinations(to: Address) -> list[str]:
    """List where a post may be: in the thread or, if that cannot be opened, by its request."""
    return list(dict.fromkeys([to.thread or to.channel, history.source_of(to)]))


def _as_sent(message_id: int) -> Sent:
    return Sent(str(message_id), snowflakes.time_of(message_id))


class Poster:
    def __init__(self, api: Api, directory: Directory, clock: Clock) -> None:
        self._api = api
        self._directory = directory
        self._clock = clock

    async def send(self, post: Post) -> Sent:
        thread, *beside = _destinations(post.to)
        if not beside:
            return await self._create(thread, post)
        with ignoring(*_NO_THREAD):
            return await self._create(thread, post)
        if await self._open_thread(post.to):
            with ignoring(*_NO_THREAD):
                return await self._create(thread, post)
        request = {"message_id": post.to.message_id, "fail_if_not_exists": False}
        return await self._create(beside[0], post, message_reference=request)

    async def find(self, post: Post) -> Sent | None:
        try:
            return await self._search(post)
        except Refused as error:  # which says nothing about whether the post is there
            raise Unavailable(str(error)) from None

    async def _search(self, post: Post) -> Sent | None:
        me, marker = await self._directory.me(), outgoing.marker(post.key)
        for channel in _destinations(post.to):
            with ignoring(Code.UNKNOWN_CHANNEL):
                async for page in history.pages_after(self._api, channel, self._earliest(post)):
                    for posted in filter(None, map(history.parse, page)):
                        # Anyone can copy a marker, so the author counts too.
                        if posted.author.id == me.id and posted.content.endswith(marker):
                            return _as_sent(posted.id)
        return None

    async def edit(self, post: Post, message_id: str) -> None:
        for channel in _destinations(post.to):
            with ignoring(*GONE):
                path = f"/channels/{channel}/messages/{message_id}"
                await self._api.call("PATCH", path, outgoing.fields(post, ping=False))
                return
        raise Refused("the post to edit has been deleted")

    def _earliest(self, post: Post) -> int:
        """Return an id that is below that of any copy of the post."""
        if post.to.thread:
            return int(post.to.message_id)
        return snowflakes.at(post.earliest(self._clock.now(), self._api.now()) - _SEARCH_MARGIN)

    async def _create(self, channel: str, post: Post, **more: Any) -> Sent:
        body = outgoing.fields(post, ping=True) | more | {"enforce_nonce": True}
        if post.file:
            body["attachments"] = [{"id": "0", "filename": post.file.name}]

        async def create(key: str) -> Sent:
            path, nonce = f"/channels/{channel}/messages", {"nonce": outgoing.nonce(key)}
            return _as_sent((await self._api.post(Unread, path, body | nonce, post.file)).id)

        with ignoring(Code.UNKNOWN_MESSAGE):  # the nonce stands for a copy that was deleted
            return await create(post.key)
        return await create(f"{post.key} again")

    async def _open_thread(self, to: Address) -> bool:
        """Open the thread on a request, and return whether it is there. Doing so twice is safe."""
        path = f"/channels/{to.channel}/messages/{to.message_id}"
        try:
            request = to_message(
                await self._api.get(Posted, path), await self._directory.place(to.channel)
            )
            await self._api.call("POST", f"{path}/threads", {"name": _title(request.text)})
        except Declined as error:
            if error.code == Code.THREAD_EXISTS:
                return True
            log.warning("cannot open a thread", channel=to.channel, why=str(error))
            return False
        return True


def _title(request: str) -> str:
    words = " ".join(request.split())
    if len(words) > _LONGEST_TITLE:
        return words[: _LONGEST_TITLE - 1].rsplit(" ", 1)[0] + "…"
    return words or "Request"
