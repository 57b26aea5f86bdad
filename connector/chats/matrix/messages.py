"""One event as a `Message`, with what that takes looked up."""

import asyncio
from urllib.parse import quote

from connector.chats.matrix import mentions
from connector.chats.matrix.client import Client
from connector.chats.matrix.content import SHORT
from connector.chats.matrix.events import Event, Json
from connector.ports import Message

_FEW_TAGS = 4  # a pill and a paragraph around it, which are quick to read at any length


class Messages:
    def __init__(self, client: Client) -> None:
        self._server = client.server
        self._rooms = client.rooms
        self._timeline = client.timeline
        self._encryption = client.encryption

    async def fetch(self, room: str, event_id: str) -> Event | None:
        event = await self._timeline.event(room, event_id)
        return await self._encryption.unlock(room, event) if event else None

    async def addresses_us(self, room: str, content: Json) -> bool:
        me = await self._server.me()
        return mentions.mentions(content, me) or await self._rooms.is_direct(room)

    async def build(self, room: str, event: Event, content: Json, *, addressed: bool) -> Message:
        """Build the event's message from `content`, which is its own or an edit's."""
        me = await self._server.me()
        text = await self.text(room, content)
        thread = await self._thread_of(room, event)
        to_other = await self._is_to_other(room, content, text)
        if to_other and event.replies_to and not mentions.names(content, me):
            # The client listed us only because the line is a reply to our post.
            addressed = addressed and await self._rooms.is_direct(room)
        return Message(
            channel=room,
            thread=thread,
            message_id=event.id,
            sender=event.sender,
            sender_name=await self._rooms.name(room, event.sender),
            text=text,
            made_at=event.made_at,
            url=f"https://matrix.to/#/{quote(room, safe='!:')}/{quote(event.id, safe='$:')}",
            addressed=addressed,
            from_bot=event.sender == me or mentions.is_from_bot(event.content),
            ours=event.sender == me,
            opens_thread=thread == event.id,
            attachments=mentions.attachments_of(content),
            mentions=mentions.others_mentioned(content, me),
            to_other=to_other,
            reply_to=event.replies_to,
        )

    async def text(self, room: str, content: Json) -> str:
        me = await self._server.me()
        name = await self._rooms.name(room, me) if mentions.may_use_name(content, me) else ""
        html = mentions.html_of(content)
        if len(html) <= SHORT or html.count("<") <= _FEW_TAGS:
            return mentions.text_of(content, me, name)
        return await asyncio.to_thread(mentions.text_of, content, me)

    async def _is_to_other(self, room: str, content: Json, text: str) -> bool:
        me, words = await self._server.me(), mentions.first_words(text)
        if mentions.opens_with(content, me):  # that mention is no longer in the text
            return False
        if mentions.opens_with_id(words):
            return True
        if not words.startswith("@") and set(mentions.listed(content)) <= {me}:
            return False
        members = await self._rooms.members_if_known(room)
        others = {user: name for user, name in members.items() if user != me}
        return mentions.opens_with_name(words, others, content)

    async def _thread_of(self, room: str, event: Event) -> str:
        if root := event.target("m.thread"):
            return root
        # No thread can start at an event that has a relation of its own.
        return room if event.relation or await self._rooms.is_direct(room) else event.id
