import socket

import pytest

from connector.chats.discord.plugin import plugin
from connector.ports import ChatContext
from connector.testing import ChatHarness, FakeClock, MemoryFeed, MemoryNotes
from tests.support.discord import discord_world


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch):
    """discord.py has Discord's own addresses built in. Fail before any name is looked up."""
    asked, look_up = [], socket.getaddrinfo

    def guarded(host, *rest, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            asked.append(host)
            raise socket.gaierror("only loopback")
        return look_up(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    yield
    assert asked == []


class HastyClock(FakeClock):
    """A short sleep moves the clock on by itself. Timeouts and long sleeps wait for the test."""

    async def sleep(self, seconds):
        if seconds <= 5:
            return self.advance(seconds)
        return await super().sleep(seconds)


class Feed(MemoryFeed):
    sweeps = 0

    async def deliver(self, events, checkpoint=None, *, more=False):
        self.sweeps += checkpoint is not None and not more
        await super().deliver(events, checkpoint, more=more)

    @property
    def texts(self):
        """Of the mentions, as the ledger would keep them: each once."""
        return list({m.message_id: m.text for m in self.messages if m.addressed}.values())


class Harness(ChatHarness):
    async def catch_up(self):
        """Start, read to the present, and stop."""
        await self.restart()
        async with self.listening():
            return self.feed.texts

    async def sweep_after(self, seconds):
        sweeps = self.feed.sweeps
        self.clock.advance(seconds)
        await self.feed.until(lambda: self.feed.sweeps > sweeps)


@pytest.fixture
def clock():
    return HastyClock()


@pytest.fixture
async def world(clock):
    async with discord_world(clock) as world:
        yield world


@pytest.fixture
def server(world):
    return world.server


@pytest.fixture
def guild(world):
    return world.guild


@pytest.fixture
async def harness(world, clock, tmp_path):
    context = ChatContext(MemoryNotes(), clock, tmp_path)
    harness = Harness(world, lambda: plugin.open(plugin.settings(**world.settings), context))
    harness.feed, harness.clock = Feed(allowed=[world.people["ana"]]), clock
    yield harness
    await harness.chat.aclose()


@pytest.fixture
def feed(harness):
    return harness.feed


@pytest.fixture
async def installed(harness, clock, server):
    """A first run has been and gone."""
    await harness.catch_up()
    clock.advance(120)
    server.calls.clear()
