"""A chat in memory, which a test steers."""

import asyncio
from collections import defaultdict, deque
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NoReturn

from connector.ports import (
    Address,
    Attachment,
    Choice,
    Clock,
    Edit,
    Feed,
    FeedEvent,
    Message,
    Post,
    Refused,
    Sent,
    Signal,
    TooLarge,
)


@dataclass
class Shown:
    """One of the bot's posts, with every text that it has had."""

    post: Post
    versions: list[str]
    made_at: datetime | None = None
    after: int = 0  # how many of the chat's events came before it
    choices: tuple[Choice, ...] = ()  # the buttons that it shows now
    deleted: bool = False

    @property
    def text(self) -> str:
        return self.versions[-1]


class LoseResponse(Exception):
    """As a fault of `send`: the chat stores the post, and we never hear of it."""


class FakeChat:
    """Like a real chat, it stores a repeated post twice."""

    follow_ups = True
    edit_interval = 2.0
    part_length = 10**6

    def __init__(self, clock: Clock) -> None:
        self.events: list[FeedEvent] = []
        self.shown: list[Shown] = []
        self.reactions: list[tuple[str, Signal]] = []
        self.files: dict[str, bytes] = {}
        # By method: what its next calls raise, or wait for. None lets a call through.
        self.faults: dict[str, deque[Exception | asyncio.Event | None]] = defaultdict(deque)
        self.calls: list[str] = []
        self._clock = clock
        self._news = asyncio.Event()

    def add(self, *events: FeedEvent) -> None:
        self.events += events
        self._news.set()

    def texts(self, thread: str | None = None) -> list[str]:
        return [each.text for each in self.shown if thread in (None, each.post.to.thread)]

    async def listen(self, feed: Feed) -> NoReturn:
        while True:
            self._news.clear()
            await self._call("listen")
            read = feed.checkpoint["read"] if feed.checkpoint else 0
            await feed.deliver(self.events[read:], {"read": len(self.events)})
            await self._news.wait()

    async def history(self, before: Address, limit: int) -> list[Message]:
        await self._call("history")
        earlier = [said for said in self._before(before) if said.thread == before.thread]
        return earlier[:1] + earlier[1:][-limit:]

    async def channel_history(self, before: Address, limit: int) -> list[Message]:
        await self._call("channel_history")
        return [said for said in self._before(before) if said.thread == said.message_id][-limit:]

    async def replied_to(self, reply: Address, message_id: str) -> Message | None:
        await self._call("replied_to")
        return next((said for said in self._before(reply) if said.message_id == message_id), None)

    def split(self, markdown: str) -> list[str]:
        size = self.part_length
        return [markdown[start : start + size] for start in range(0, len(markdown), size)]

    async def send(self, post: Post) -> Sent:
        try:
            await self._call("send")
        except LoseResponse:
            self._show(post)
            raise
        return self._show(post)

    async def find(self, post: Post) -> Sent | None:
        await self._call("find")
        copies = (n for n, each in enumerate(self.shown) if each.post.key == post.key)
        return next(map(self._sent, copies), None)

    async def edit(self, post: Post, message_id: str) -> None:
        await self._call("edit")
        if self.shown[int(message_id)].deleted:
            raise Refused("the message was deleted")
        self.shown[int(message_id)].versions.append(post.text)
        self.shown[int(message_id)].choices = post.choices

    async def react(self, to: Address, signal: Signal) -> None:
        await self._call("react")
        if (to.message_id, signal) not in self.reactions:
            self.reactions.append((to.message_id, signal))

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        content = self.files.get(attachment.name)
        if content is None:
            raise Refused("a sign-in page came instead")
        if len(content) > max_bytes:
            raise TooLarge("too large")
        return content

    async def look_up(self, pointer: Message) -> Message | None:
        """Return the whole message. One whose text is "draft" is nothing to the bot."""
        await self._call("look_up")
        messages = (event for event in self.events if isinstance(event, Message))
        whole = next(each for each in messages if each.message_id == pointer.message_id)
        return None if whole.text == "draft" else replace(whole, pointer=False)

    async def aclose(self) -> None:
        pass

    async def _call(self, method: str) -> None:
        self.calls.append(method)
        fault = self.faults[method].popleft() if self.faults[method] else None
        if isinstance(fault, asyncio.Event):
            await fault.wait()
        elif fault:
            raise fault

    def _before(self, address: Address) -> list[Message]:
        """All that the channel said before this message, in its present words."""
        ours = [(each.after, self._as_message(n)) for n, each in enumerate(self.shown)]
        timeline = sorted([*ours, *enumerate(self.events)], key=lambda pair: pair[0])
        said = [e for _, e in timeline if isinstance(e, Message) and e.channel == address.channel]
        earlier = said[: [message.message_id for message in said].index(address.message_id)]
        edited = {e.message_id: e.text for e in self.events if isinstance(e, Edit)}
        return [replace(each, text=edited.get(each.message_id, each.text)) for each in earlier]

    def _show(self, post: Post) -> Sent:
        self.shown.append(
            Shown(post, [post.text], self._clock.now(), len(self.events), post.choices)
        )
        return self._sent(len(self.shown) - 1)

    def _sent(self, number: int) -> Sent:
        return Sent(str(number), self.shown[number].made_at or self._clock.now())

    def _as_message(self, number: int) -> Message:
        shown = self.shown[number]
        return Message(
            channel=shown.post.to.channel,
            thread=shown.post.to.thread or str(number),
            message_id=str(number),
            sender="bot",
            sender_name="Bot",
            text=shown.text,
            made_at=shown.made_at or shown.post.created_at,
            addressed=False,
            from_bot=True,
            ours=True,
        )
