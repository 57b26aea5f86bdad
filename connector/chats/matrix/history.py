"""What was said before a message: in its thread, or in the room itself."""

from dataclasses import replace

from connector.chats.matrix.client import Client
from connector.chats.matrix.content import thread_root
from connector.chats.matrix.events import Event, dig, parse
from connector.chats.matrix.messages import Messages
from connector.ports import Address, Message

_MOST_EVENTS = 2000  # looked through for one history; edits of progress can far outnumber messages


class History:
    def __init__(self, client: Client) -> None:
        self._timeline = client.timeline
        self._encryption = client.encryption
        self._messages = Messages(client)

    async def of_thread(self, before: Address, limit: int) -> list[Message]:
        room, root = before.channel, thread_root(before)
        events = await self._opening(room, root, before.message_id) if root else []
        if root != before.message_id:
            events += await self._recent(before, root, limit)
        messages = [await self._as_it_stands(room, event) for event in events]
        return [replace(message, thread=before.thread or room) for message in messages]

    async def of_room(self, before: Address, limit: int) -> list[Message]:
        events = await self._recent(before, None, limit)
        return [await self._as_it_stands(before.channel, event) for event in events]

    async def message(self, room: str, event_id: str) -> Message | None:
        event = await self._messages.fetch(room, event_id)
        return await self._as_it_stands(room, event) if event and event.quotable else None

    async def _opening(self, room: str, root_id: str, asking: str) -> list[Event]:
        """Fetch the thread's root and, where that is a reply, what it replies to."""
        fetch = self._messages.fetch
        root = await fetch(room, root_id)
        quoted = await fetch(room, root.replies_to) if root and root.replies_to else None
        return [
            event for event in (quoted, root) if event and event.quotable and event.id != asking
        ]

    async def _recent(self, before: Address, root: str | None, limit: int) -> list[Event]:
        """Fetch the last messages in the thread at `root`, or else in no thread, oldest first."""
        if limit <= 0:
            return []
        room, recent, looked_at = before.channel, list[Event](), 0
        # A scheduled prompt is no event, so all that has been said comes before it.
        last = before.message_id if before.message_id.startswith("$") else None
        async for event in self._timeline.backwards(room, root, before=last):
            if event.target("m.thread") == root:
                event = await self._encryption.unlock(room, event)
                recent += [event] if event.quotable else []
            looked_at += 1
            if len(recent) >= limit or looked_at >= limit + _MOST_EVENTS:
                break
        return recent[::-1]

    async def _as_it_stands(self, room: str, event: Event) -> Message:
        """Build the message with its latest edit, which the server sends along with it."""
        (bundled,) = parse([dig(event.raw, dict, "unsigned", "m.relations", "m.replace")])
        edit = await self._encryption.unlock(room, bundled)
        content = edit.new_content if edit.edits(event) else event.quotable
        return await self._messages.build(room, event, content, addressed=False)
