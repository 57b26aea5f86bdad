"""Reads messages that are already in a channel."""

from collections.abc import AsyncIterator

import structlog
from pydantic import ValidationError

from connector.chats.discord.api import GONE, Api, ignoring
from connector.chats.discord.directory import Directory
from connector.chats.discord.incoming import to_message
from connector.chats.discord.payloads import STARTS_THREADS, Posted, Unread, describe
from connector.ports import Address, Attachment, Message, Refused, http

log = structlog.get_logger()

PAGE = 100  # messages: the most that Discord gives at once


def source_of(address: Address) -> str:
    """Return the id of the channel or thread that the message itself is in."""
    return str(address.ref.get("in", address.channel))


async def pages_after(api: Api, channel: int | str, after: int) -> AsyncIterator[list[Unread]]:
    """Yield all the messages after that id, oldest first."""
    while True:
        page = await api.get_all(Unread, f"/channels/{channel}/messages", after=after, limit=PAGE)
        yield sorted(page, key=lambda each: each.id)
        if len(page) < PAGE:
            return
        after = max(each.id for each in page)


def parse(unread: Unread) -> Posted | None:
    try:
        return Posted.model_validate(dict(unread))
    except ValidationError as error:
        log.warning("cannot read an earlier message", id=unread.id, why=describe(error))
        return None


class History:
    def __init__(self, api: Api, directory: Directory) -> None:
        self._api = api
        self._directory = directory

    async def of_thread(self, before: Address, limit: int) -> list[Message]:
        if before.thread is None or before.thread == before.message_id or limit < 1:
            return []
        said = await self._latest(before.thread, before.message_id, limit)
        if before.thread == before.channel:  # a direct chat has no opening that still matters
            return said
        opening = await self._opening(before.channel, before.thread)
        if opening is None or int(opening.message_id) >= int(before.message_id):
            return said
        rest = [each for each in said if each.message_id != opening.message_id]
        return [opening, *rest[max(len(rest) + 1 - limit, 0) :]]

    async def of_channel(self, before: Address, limit: int) -> list[Message]:
        if (await self._directory.channel(before.channel)).type not in STARTS_THREADS:
            return []
        bound = before.message_id if before.thread else None  # a scheduled prompt has no message
        return await self._latest(before.channel, bound, limit)

    async def replied_to(self, reply: Address, message_id: str) -> Message | None:
        # Inside a thread, it may be the message in the channel that the thread was opened on.
        for channel in dict.fromkeys([source_of(reply), reply.channel]):
            if message := await self._one(channel, message_id):
                return message
        return None

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        """Read the message again first, because a file's address expires."""
        http.check_size(attachment.size, max_bytes)
        ref = attachment.ref
        posted = await self._api.get(Posted, f"/channels/{ref['in']}/messages/{ref['message']}")
        for upload in posted.uploads:
            if str(upload.id) == ref["id"]:
                return await self._api.download(upload.url, max_bytes)
        raise Refused("the file was taken off its message")

    async def _latest(self, channel: str, before: int | str | None, limit: int) -> list[Message]:
        place = await self._directory.place(channel)
        found: list[Posted] = []
        while len(found) < limit:
            bound = {"before": before} if before else {}
            page = await self._api.get_all(
                Unread, f"/channels/{channel}/messages", limit=PAGE, **bound
            )
            found += [posted for posted in map(parse, page) if posted and posted.spoken]
            if len(page) < PAGE:
                break
            before = page[-1].id
        return [to_message(posted, place) for posted in reversed(found[:limit])]

    async def _opening(self, channel: str, thread: str) -> Message | None:
        """Find the message that the thread was opened on, or else the first one inside it."""
        home = await self._directory.channel(channel)
        if home.type in STARTS_THREADS and (starter := await self._one(channel, thread)):
            return starter
        first = await self._api.get_all(Unread, f"/channels/{thread}/messages", after=0, limit=10)
        for posted in map(parse, reversed(first)):
            if posted and posted.spoken:
                return to_message(posted, await self._directory.place(thread))
        return None

    async def _one(self, channel: str, message_id: str) -> Message | None:
        with ignoring(*GONE):
            posted = parse(
                await self._api.get(Unread, f"/channels/{channel}/messages/{message_id}")
            )
            if posted and posted.spoken:
                return to_message(posted, await self._directory.place(channel))
        return None
