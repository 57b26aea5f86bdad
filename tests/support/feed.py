"""A chat adapter's surroundings, in memory."""

import asyncio
import json
from contextlib import asynccontextmanager

from connector.ports import Address
from connector.rules.message import Message


def stored(value):
    """As the ledger would hand it back."""
    return json.loads(json.dumps(value))


def address_of(message):
    return Address(
        message.channel, message.thread, message.message_id, message.sender, stored(message.ref)
    )


class MemoryNotes:
    def __init__(self):
        self.values = {}

    async def get(self, key):
        return stored(self.values.get(key))

    async def put(self, key, value):
        self.values[key] = stored(value)


class MemoryFeed:
    def __init__(self, allowed=()):
        self.allowed = set(allowed)
        self.checkpoint = None
        self.caught_up = False
        self.events = []
        self.gaps = []
        self._changed = asyncio.Event()

    @property
    def messages(self):
        return [event for event in self.events if isinstance(event, Message)]

    async def deliver(self, events, checkpoint=None, *, more=False):
        self.events += events
        if checkpoint is not None:
            self.checkpoint = stored(checkpoint)
            self.caught_up = not more
        self._changed.set()

    def heartbeat(self):
        pass

    async def allows(self, sender):
        return sender in self.allowed

    async def threads(self, since):
        asked = (m for m in self.messages if m.addressed and m.made_at >= since)
        return sorted({(m.channel, m.thread) for m in asked})

    async def report_gap(self, what):
        self.gaps.append(what)
        self._changed.set()

    async def until(self, condition):
        """Wait until `condition()` is true after a delivery, and return its value."""
        async with asyncio.timeout(60):
            while not (value := condition()):
                self._changed.clear()
                await self._changed.wait()
        return value

    @asynccontextmanager
    async def listening_to(self, chat):
        """Keep the chat listening, from the moment that it has caught up."""
        self.caught_up = False
        async with asyncio.TaskGroup() as tasks:
            listener = tasks.create_task(chat.listen(self))
            await self.until(lambda: self.caught_up)
            yield self
            listener.cancel()
