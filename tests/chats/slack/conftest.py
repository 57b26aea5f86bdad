import asyncio
from contextlib import aclosing
from types import SimpleNamespace

import pytest

from connector.chats.slack.plugin import plugin
from connector.chats.slack.settings import SlackSettings
from connector.ports import ChatContext
from connector.testing import FakeClock, MemoryFeed, MemoryNotes
from tests.support.slack import slack_world


class WatchedClock(FakeClock):
    def __init__(self):
        super().__init__()
        self._pauses = asyncio.Queue()
        self.unwatched = SimpleNamespace(now=self.now, sleep=super().sleep)  # for the stand-in

    async def sleep(self, seconds):
        timer = self._timer(seconds)
        if seconds:
            self._pauses.put_nowait(seconds)
        await timer

    async def next_pause(self):
        """How long the adapter's next sleep is, once it has begun."""
        return await asyncio.wait_for(self._pauses.get(), 30)


class Feed(MemoryFeed):
    def __init__(self):
        super().__init__()
        self.sweeps = 0
        self.turns = 0

    async def deliver(self, events, checkpoint=None, *, more=False):
        self.sweeps += checkpoint is not None and not more
        await super().deliver(events, checkpoint, more=more)

    def heartbeat(self):
        self.turns += 1

    @property
    def texts(self):
        """Of the mentions, as the ledger would keep them: each once."""
        mentions = {(m.channel, m.message_id): m for m in self.messages if m.addressed}
        return [message.text for message in mentions.values()]

    async def heard(self, said):
        def copies():
            return [m for m in self.messages if m.message_id == said.message_id]

        return (await self.until(copies))[0]


@pytest.fixture
def clock():
    return WatchedClock()


@pytest.fixture
def feed():
    return Feed()


@pytest.fixture
async def world(clock):
    async with slack_world(clock.unwatched) as world:
        yield world


@pytest.fixture
def server(world):
    return world.server


@pytest.fixture
def settings():
    """Parametrize a test with this name to add settings."""
    return {}


@pytest.fixture
async def chat(world, clock, tmp_path, settings):
    validated = SlackSettings.model_validate(world.settings | settings)
    chat = plugin.open(validated, ChatContext(MemoryNotes(), clock, tmp_path))
    async with aclosing(chat):
        yield chat


@pytest.fixture
async def installed(chat, feed, server):
    """A first run has been and gone."""
    async with feed.listening_to(chat):
        pass
    await server.until(lambda: not server.sockets.open)
    server.calls.clear()
