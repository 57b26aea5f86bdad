from itertools import count

import pytest

from connector.chats.matrix.plugin import plugin
from connector.chats.matrix.settings import MatrixSettings
from connector.clock import Clock
from connector.ports import Address, ChatContext, Post
from connector.testing import FakeClock, MemoryFeed, MemoryNotes, address_of
from tests.support.matrix import matrix_world
from tests.support.matrix_faults import running_proxy


class Bot:
    """The adapter, and all that outlasts its restart."""

    def __init__(self, world, proxy, folder):
        self.feed = MemoryFeed(allowed=[world.people["ana"]])
        self.notes = MemoryNotes()
        self.clock = FakeClock(Clock().now())
        self.folder = folder
        self.settings = world.settings | {"homeserver": proxy.url}
        self.chat = self._open()
        self._keys = count()

    def _open(self):
        settings = MatrixSettings(**self.settings)
        return plugin.open(settings, ChatContext(self.notes, self.clock, self.folder))

    async def restart(self, **settings):
        await self.chat.aclose()
        self.settings |= settings
        self.chat = self._open()

    def listening(self):
        return self.feed.listening_to(self.chat)

    async def catch_up(self):
        async with self.listening():
            pass

    async def heard(self, message_id):
        found = await self.feed.until(
            lambda: [m for m in self.feed.messages if m.message_id == message_id]
        )
        return found[-1]

    def mentions(self):
        return [message.text for message in self.feed.messages if message.addressed]

    def post(self, to, text, **more):
        to = to if isinstance(to, Address) else address_of(to)
        more = {"created_at": Clock().now(), **more}
        return Post(to=to, key=str(next(self._keys)), text=text, **more)


@pytest.fixture
def small_syncs(monkeypatch):
    """Gaps open, pages turn and batches fill after a few events rather than hundreds."""
    monkeypatch.setattr("connector.chats.matrix.sync.NEWEST", 3)
    monkeypatch.setattr("connector.chats.matrix.sync.BATCH", 4)
    monkeypatch.setattr("connector.chats.matrix.timeline.GAP_PAGE", 2)


@pytest.fixture
async def world(synapse):
    async with matrix_world(synapse) as world:
        yield world


@pytest.fixture
async def proxy(synapse):
    async with running_proxy(synapse) as proxy:
        yield proxy


@pytest.fixture
async def bot(world, proxy, tmp_path):
    bot = Bot(world, proxy, tmp_path / "matrix")
    yield bot
    await bot.chat.aclose()
