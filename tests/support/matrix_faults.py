"""The faults that a healthy homeserver does not have, made by a proxy in front of one."""

import json
from contextlib import asynccontextmanager

import aiohttp
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from yarl import URL

from connector.testing import Said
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
        self._server = None

    async def start(self):
        """After a `stop`, it starts at the same address."""
        self._server = RawTestServer(self.handle, port=URL(self.url).port if self.url else None)
        await self._server.start_server()
        self.url = str(self._server.make_url(""))

    async def stop(self):
        await self._server.close()

    def spoil(self, fragment, fault):
        """The next request with `fragment` in its path goes to `await fault(forward)`."""
        self._faults.append((fragment, fault))

    def answer(self, fragment, status, body):
        async def fault(_):
            if isinstance(body, dict):
                return web.json_response(body, status=status)
            return web.Response(status=status, text=body, content_type="text/html")

        self.spoil(fragment, fault)

    def break_down(self, fragment, status=500, code="M_UNKNOWN"):
        async def fault(_):
            return web.json_response({"errcode": code}, status=status)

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


@asynccontextmanager
async def running_proxy(synapse):
    async with aiohttp.ClientSession() as http:
        proxy = Proxy(synapse.url, http)
        await proxy.start()
        try:
            yield proxy
        finally:
            await proxy.stop()


class FaultyWorld:
    """A `MatrixWorld` whose bot goes through the proxy."""

    def __init__(self, world, proxy):
        self.proxy = proxy
        self.settings = world.settings | {"homeserver": proxy.url}
        self.go_away, self.come_back = proxy.stop, proxy.start
        self._world = world

    def __getattr__(self, name):
        return getattr(self._world, name)

    async def say_nonsense(self):
        """The server checks an event's envelope, so this one's is spoilt on the way."""

        def spoil(value):
            is_nonsense = value.get("content") == {"msgtype": "m.text", "body": "nonsense"}
            return value | {"sender": ["not", "an", "id"]} if is_nonsense else value

        async def fault(forward):
            return web.json_response(json.loads((await forward()).body, object_hook=spoil))

        self.proxy.lasting["/sync"] = fault
        await self.send({"msgtype": "m.text", "body": "nonsense"})

    async def add_broken_channel(self):
        room = await self.create_room("bot")
        self.proxy.break_down(room.removeprefix("!"))
        return room

    async def say_richly(self, text, extra):
        content = self.content(text)
        content["formatted_body"] += f"<table><tr><td>{extra}</td></tr></table>"
        event_id = await self.send(content)
        return Said(self.channel, event_id, event_id)


@asynccontextmanager
async def faulty_world(synapse):
    async with matrix_world(synapse) as world, running_proxy(synapse) as proxy:
        yield FaultyWorld(world, proxy)
