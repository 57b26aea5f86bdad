"""Events as messages: for the feed, and for a thread's history."""

import asyncio
from dataclasses import replace
from urllib.parse import quote

from connector.chats.matrix import mentions
from connector.chats.matrix.client import Client
from connector.chats.matrix.content import thread_root
from connector.chats.matrix.events import REDACTION, Event, Json, dig, parse
from connector.ports import Address, Message, Withdrawal

_MOST_EVENTS = 2000  # looked through for one history; edits of progress can far outnumber messages


class Reader:
    def __init__(self, client: Client) -> None:
        self._server = client.server
        self._rooms = client.rooms
        self._timeline = client.timeline
        self._encryption = client.encryption

    async def read(
        self, room: str, events: list[Event]
    ) -> tuple[list[Message | Withdrawal], list[Event]]:
        """Turn timeline events into messages. Also return those that we cannot decrypt."""
        me = await self._server.me()
        events = [await self._encryption.unlock(room, e) for e in events if e.sender != me]
        by_id = {event.id: event for event in events}
        latest_edits = {(event.target("m.replace"), event.sender): event for event in events}
        found: list[Message | Withdrawal] = []
        for event in events:
            if event.type == REDACTION and event.deletes:
                found.append(Withdrawal(room, event.deletes))
            elif event.is_message:
                edit = latest_edits.get((event.id, event.sender))
                found.append(await self._as_asked(room, event, edit))
            elif (target := event.target("m.replace")) and mentions.mentions(event.new_content, me):
                original = by_id.get(target) or await self._fetch(room, target)
                if original and await self._adds_mention(room, event, original):
                    edit = latest_edits[target, event.sender]
                    message = await self._as_it_stands(room, original, edit)
                    found.append(replace(message, addressed=True, made_at=event.made_at))
        return found, [event for event in events if event.is_locked]

    async def history(self, before: Address, limit: int) -> list[Message]:
        room, root = before.channel, thread_root(before)
        opening = await self._opening(room, root, before.message_id) if root else []
        recent: list[Event] = []
        if root != before.message_id and limit > 0:
            looked_at = 0
            async for event in self._timeline.backwards(room, root, before=before.message_id):
                event = await self._encryption.unlock(room, event)
                if event.is_message and (root or not event.target("m.thread")):
                    recent.append(event)
                looked_at += 1
                if len(recent) >= limit or looked_at >= limit + _MOST_EVENTS:
                    break
        messages = [
            await self._as_it_stands(room, event, await self._bundled_edit(room, event))
            for event in (*opening, *reversed(recent))
        ]
        return [replace(message, thread=before.thread or room) for message in messages]

    async def _opening(self, room: str, root_id: str, asking: str) -> list[Event]:
        """Fetch the thread's root and, where that is a reply, what it replies to."""
        root = await self._fetch(room, root_id)
        quoted = await self._fetch(room, root.replies_to) if root and root.replies_to else None
        return [
            event for event in (quoted, root) if event and event.is_message and event.id != asking
        ]

    async def _fetch(self, room: str, event_id: str) -> Event | None:
        event = await self._timeline.event(room, event_id)
        return await self._encryption.unlock(room, event) if event else None

    async def _bundled_edit(self, room: str, event: Event) -> Event | None:
        raw = dig(event.raw, dict, "unsigned", "m.relations", "m.replace")
        edits = parse([raw]) if "content" in raw else []
        return await self._encryption.unlock(room, edits[0]) if edits else None

    async def _adds_mention(self, room: str, edit: Event, original: Event) -> bool:
        # The edits of a deleted message keep their text, and mending a typo asks nothing new.
        if not (original.is_message and edit.edits(original)):
            return False
        return not await self._addresses_us(room, original.content)

    async def _addresses_us(self, room: str, content: Json) -> bool:
        me = await self._server.me()
        return mentions.mentions(content, me) or await self._rooms.is_direct(room)

    async def _as_asked(self, room: str, event: Event, edit: Event | None) -> Message:
        """Build the message, with any edits that were made before we read it."""
        addressed = await self._addresses_us(room, event.content)
        message = await self._as_it_stands(room, event, edit if addressed else None)
        return replace(message, addressed=True) if addressed else message

    async def _as_it_stands(self, room: str, event: Event, edit: Event | None) -> Message:
        me = await self._server.me()
        content = edit.new_content if edit and edit.edits(event) else event.content
        text = await asyncio.to_thread(mentions.text_of, content, me)
        if mentions.may_start_with_name(content):
            text = mentions.without_name(text, await self._rooms.name(room, me))
        thread = await self._thread_of(room, event)
        return Message(
            channel=room,
            thread=thread,
            message_id=event.id,
            sender=event.sender,
            sender_name=await self._rooms.name(room, event.sender),
            text=text,
            made_at=event.made_at,
            url=f"https://matrix.to/#/{quote(room, safe='!:')}/{quote(event.id, safe='$:')}",
            addressed=False,
            from_bot=event.sender == me or mentions.is_from_bot(event.content),
            ours=event.sender == me,
            opens_thread=thread == event.id and not event.replies_to,
            attachments=mentions.attachments_of(content),
        )

    async def _thread_of(self, room: str, event: Event) -> str:
        if root := event.target("m.thread"):
            return root
        # No thread can start at an event that has a relation of its own.
        return room if event.relation or await self._rooms.is_direct(room) else event.id
