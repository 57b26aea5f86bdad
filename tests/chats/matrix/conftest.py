from itertools import count

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from yarl import URL

from connector.chats.matrix.plugin import plugin
from connector.chats.matrix.settings import MatrixSettings
from connector.clock import Clock
from connector.ports import Address, ChatContext, Post
from connector.testing import FakeClock, MemoryFeed, MemoryNotes, address_of
from tests.support.matrix import matrix_world


class Proxy:
    """Stands before the homeserver, to record requests and to spoil some."""

    def __init__(self, upstream, http):
        self.url = None
        self.requests = []  # "METHOD /path"
        self._upstream = upstream
        self._http = http
        self.lasting = {}  # like `spoil`, by fragment, for every request until it is taken out
        self._faults = []

    def spoil(self, fragment, fault):
        """The next request with `fragment` in its path goes to `await fault(forward)`."""
        self._faults.append((fragment, fault))

    def answer(self, fragment, status, body):
        async def fault(_):
            if isinstance(body, dict):
                return web.json_response(body, status=status)
            return web.Response(status=status, text=body, content_type="text/html")

        self.spoil(fragment, fault)

    def break_down(self, fragment):
        async def fault(_):
            return web.json_response({"errcode": "M_UNKNOWN"}, status=500)

        self.lasting[fragment] = fault

    def count(self, fragment):
        return sum(fragment in request for request in self.requests)

    async def handle(self, request):
        self.requests.append(f"{request.method} {request.path}")
        body = await request.read()

        async def forward():
            url = URL(self._upstream + request.raw_path, encoded=True)
            headers = {
                k: v for k, v in request.headers.items() if k.startswith(("Au", "Content-T"))
            }
            async with self._http.request(request.method, url, headers=headers, data=body) as got:
                return web.Response(status=got.status, body=await got.read())

        if request.method == "POST" and "/join/" in request.path and not body:
            # Synapse would let this pass, and other homeservers do not.
            return web.json_response({"errcode": "M_NOT_JSON"}, status=400)
        for fragment, fault in self.lasting.items():
            if fragment in request.path_qs:
                return await fault(forward)
        for entry in self._faults:
            if entry[0] in request.path:
                self._faults.remove(entry)
                return await entry[1](forward)
        return await forward()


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
    async with aiohttp.ClientSession() as http:
        proxy = Proxy(synapse.url, http)
        server = RawTestServer(proxy.handle)
        await server.start_server()
        proxy.url = str(server.make_url(""))
        yield proxy
        await server.close()


@pytest.fixture
async def bot(world, proxy, tmp_path):
    bot = Bot(world, proxy, tmp_path / "matrix")
    yield bot
    await bot.chat.aclose()
