"""A chat adapter's surroundings, in memory."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Any, TypeVar

from connector.ports import Address, Chat, FeedEvent, Message, Opaque

T = TypeVar("T")


def stored(value: Any) -> Any:
    """Pass a value through JSON, as the ledger does."""
    return json.loads(json.dumps(value))


def address_of(message: Message) -> Address:
    return Address(
        message.channel, message.thread, message.message_id, message.sender, stored(message.ref)
    )


class MemoryNotes:
    def __init__(self) -> None:
        self.values: dict[str, Any] = {}

    async def get(self, key: str) -> Any:
        return stored(self.values.get(key))

    async def put(self, key: str, value: Any) -> None:
        self.values[key] = stored(value)


class MemoryFeed:
    def __init__(self, allowed: Iterable[str] = ()) -> None:
        self.allowed = set(allowed)
        self.checkpoint: Opaque | None = None
        self.caught_up = False
        self.events: list[FeedEvent] = []
        self.questions: list[tuple[Address, str]] = []  # what `open_questions` returns
        self.is_posting_question = False  # what `question_on_its_way` returns
        self.gaps: list[str] = []
        self.skipped: list[tuple[str, str, str]] = []  # each with its channel, id and reason
        self.channel_errors: dict[str, str] = {}
        self.waiting: list[tuple[str, str]] = []  # a test puts threads here; catching up ends that
        self._changed = asyncio.Event()

    @property
    def messages(self) -> list[Message]:
        return [event for event in self.events if isinstance(event, Message)]

    async def deliver(
        self,
        events: Sequence[FeedEvent],
        checkpoint: Opaque | None = None,
        *,
        more: bool = False,
    ) -> None:
        self.events += events
        if checkpoint is not None:
            self.checkpoint = stored(checkpoint)
            self.caught_up = not more
        self._changed.set()

    def heartbeat(self) -> None:
        pass

    def turning(self) -> None:
        self.heartbeat()

    async def allows(self, sender: str) -> bool:
        return sender in self.allowed

    async def allowed_people(self) -> list[str]:
        return sorted(self.allowed)

    async def threads(self, since: datetime) -> list[tuple[str, str]]:
        asked = (m for m in self.messages if m.addressed and m.made_at >= since)
        return sorted({(m.channel, m.thread) for m in asked})

    async def open_questions(self) -> list[tuple[Address, str]]:
        return list(self.questions)

    async def question_on_its_way(self) -> bool:
        return self.is_posting_question

    async def report_gap(self, what: str) -> None:
        self.gaps.append(what)
        self._changed.set()

    async def report_skipped(self, channel: str, message_id: str, why: str) -> None:
        self.skipped.append((channel, message_id, why))
        self._changed.set()

    async def report_channel(self, channel: str, error: str | None) -> None:
        if error:
            self.channel_errors[channel] = error
        else:
            self.channel_errors.pop(channel, None)
        self._changed.set()

    async def waiting_threads(self) -> list[tuple[str, str]]:
        return list(self.waiting)

    async def thread_caught_up(self, channel: str, thread: str) -> None:
        self.waiting = [each for each in self.waiting if each != (channel, thread)]
        self._changed.set()

    async def until(self, condition: Callable[[], T]) -> T:
        """Wait until `condition()` is true after a delivery, and return its value."""
        async with asyncio.timeout(60):
            while not (value := condition()):
                self._changed.clear()
                await self._changed.wait()
        return value

    @asynccontextmanager
    async def listening_to(self, chat: Chat) -> AsyncIterator["MemoryFeed"]:
        """Keep the chat listening, from the moment that it has caught up."""
        self.caught_up = False
        async with asyncio.TaskGroup() as tasks:
            listener = tasks.create_task(chat.listen(self))
            await self.until(lambda: self.caught_up)
            yield self
            listener.cancel()
