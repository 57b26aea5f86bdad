import asyncio
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import count

import pytest

from connector.chats.basecamp.plugin import plugin
from connector.chats.basecamp.settings import BasecampSettings
from connector.ports import ChatContext, Post
from connector.testing import FakeClock, MemoryFeed, MemoryNotes, address_of
from tests.support.basecamp import basecamp_world, trust_no_authority


class WatchedClock(FakeClock):
    """Tells a test when the adapter has gone to sleep, and for how long."""

    def __init__(self):
        super().__init__()
        self.sleeps = asyncio.Queue()

    async def sleep(self, seconds):
        timer = self._timer(seconds)
        self.sleeps.put_nowait(seconds)
        await timer


class Rig:
    """An adapter and the stand-in, on one clock that only the test moves."""

    def __init__(self, world, clock, folder, stack):
        self.world, self.clock, self.folder, self._stack = world, clock, folder, stack
        self.server, self.account, self.lanes = world.server, world.account, world.server.lanes
        self.ana, self.ben, self.bot, self.project = world.ana, world.ben, world.bot, world.project
        self.feed, self.notes = MemoryFeed(), MemoryNotes()
        self.chat = self.open()
        self._keys = count()

    def open(self, clock=None, **changes):
        settings = BasecampSettings.model_validate(self.world.settings | changes)
        chat = plugin.open(settings, ChatContext(self.notes, clock or self.clock, self.folder))
        self._stack.push_async_callback(chat.aclose)
        return chat

    async def catch_up(self):
        """Let the safety delay pass, poll to the end, and return the pointers that came."""
        self.clock.advance(self.lanes.lag)
        known = len(self.feed.messages)
        async with self.feed.listening_to(self.chat):
            pass
        return self.feed.messages[known:]

    async def read(self):
        """Catch up, and return the whole messages that are something to us."""
        pointers = {pointer.message_id: pointer for pointer in reversed(await self.catch_up())}
        whole = [await self.chat.look_up(pointers[key]) for key in sorted(pointers)]
        return [message for message in whole if message]

    async def requests(self):
        return [message for message in await self.read() if message.addressed]

    @asynccontextmanager
    async def live(self):
        async with self.feed.listening_to(self.chat):
            yield await self.lanes.subscribed.get()

    def message(self, content="", title="Plan", by=None):
        return self.account.create("Message", self.project, by or self.ana, title, content)

    def mention(self, words="go"):
        return self.message(f"{self.bot.tag} {words}", title=words)

    def post(self, to, text, **more):
        key = f"key-{next(self._keys)}"
        return Post(to=address_of(to), key=key, text=text, created_at=self.clock.now(), **more)


@pytest.fixture
async def start(tmp_path, monkeypatch):
    trust_no_authority(monkeypatch, tmp_path)
    async with AsyncExitStack() as stack:

        async def start(sign_in="agent", *, first_run=True):
            clock = WatchedClock()
            opened = basecamp_world(sign_in=sign_in, clock=clock, lag=30, poll=30)
            pipeline = Rig(await stack.enter_async_context(opened), clock, tmp_path, stack)
            if first_run:
                await pipeline.catch_up()
            return pipeline

        yield start


@pytest.fixture
async def pipeline(start):
    """An agent, which reads its inbox, past its first run."""
    return await start()


@pytest.fixture
async def user(start):
    """A bot user, who reads the whole event feed."""
    return await start("token")


@pytest.fixture(params=["agent", "token"])
async def either(request, start):
    return await start(request.param)
