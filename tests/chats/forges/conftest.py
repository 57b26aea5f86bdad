import asyncio
from contextlib import AsyncExitStack, aclosing, suppress

import pytest

from connector import plugins
from connector.ports import ChatContext, Edit, Post
from connector.testing import FakeClock, MemoryFeed, MemoryNotes, address_of
from tests.support.gitea.world import gitea_world
from tests.support.github.world import github_world


class SkippingClock(FakeClock):
    """A sleep is over at once, and moves the time on."""

    async def sleep(self, seconds):
        self.advance(seconds)
        await asyncio.sleep(0)


class StepFeed(MemoryFeed):
    """Holds the listener at the end of each poll, until the test asks for another."""

    def __init__(self, allowed):
        super().__init__(allowed)
        self.polled, self.go_on = asyncio.Event(), asyncio.Event()

    async def deliver(self, events, checkpoint=None, *, more=False):
        await super().deliver(events, checkpoint, more=more)
        if checkpoint is not None:
            self.go_on.clear()
            self.polled.set()
            await self.go_on.wait()


class Bot:
    """An adapter on a world, whose feed the test works one poll at a time."""

    def __init__(self, world, clock, folder):
        self.world, self.clock = world, clock
        self.feed = StepFeed([world.people["ana"]])
        self.chat = self._listening = None
        self._context = ChatContext(MemoryNotes(), clock, folder)

    async def start(self, **settings):
        await self.aclose()
        self.world.settings |= settings
        plugin = plugins.chats.load(self.world.name)
        self.chat = plugin.open(plugin.settings.model_validate(self.world.settings), self._context)

    async def poll(self):
        """Returns the events that it brought, or raises the error that ended `listen`."""
        feed, before = self.feed, len(self.feed.events)
        feed.polled.clear()
        feed.go_on.set()
        self._listening = self._listening or asyncio.create_task(self.chat.listen(feed))
        polled = asyncio.create_task(feed.polled.wait())
        await asyncio.wait([polled, self._listening], return_when=asyncio.FIRST_COMPLETED)
        polled.cancel()
        if self._listening.done():
            listening, self._listening = self._listening, None
            listening.result()
        return feed.events[before:]

    async def mentions(self):
        return [e for e in await self.poll() if not isinstance(e, Edit) and e.addressed]

    async def texts(self):
        return [message.text for message in await self.mentions()]

    async def ask(self, text="Why?", **how):
        await self.world.say(text, **how)
        *_, message = await self.mentions()
        return message

    def post(self, message, text="Done", key="key", **more):
        return Post(to=address_of(message), key=key, text=text, created_at=self.clock.now(), **more)

    async def history(self, message, limit=50):
        return await self.chat.history(address_of(message), limit)

    async def aclose(self):
        listening, self._listening = self._listening, None
        if listening:
            listening.cancel()
            with suppress(asyncio.CancelledError):
                await listening
        if self.chat:
            await self.chat.aclose()


@pytest.fixture
def clock():
    return SkippingClock()


@pytest.fixture(params=["github", "gitea"])
def forge(request):
    """A file about one forge overrides this."""
    return request.param


@pytest.fixture
async def world(forge, clock, request):
    async with AsyncExitStack() as stack:
        if forge == "github":
            yield await stack.enter_async_context(github_world(clock))
        else:
            yield await stack.enter_async_context(gitea_world(request.getfixturevalue("gitea")))


@pytest.fixture
async def bot(world, clock, tmp_path):
    """It has made its first poll."""
    async with aclosing(Bot(world, clock, tmp_path)) as bot:
        await bot.start(poll=15)
        await bot.poll()
        yield bot
