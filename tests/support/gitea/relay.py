"""A relay in front of Gitea, which can hold one request up for the test to kill its sender."""

import asyncio
from contextlib import asynccontextmanager

import aiohttp
from aiohttp import web

_OF_ONE_HOP = ("host", "connection", "content-length", "content-encoding", "transfer-encoding")


class Relay:
    def __init__(self, target, http):
        self.url = ""
        self._target = target
        self._http = http
        self._trap = None

    def hold(self, request, *, after):
        """Never answer the next request whose method and path `request` matches.

        With `after`, Gitea has carried it out by then. Returns what to await for that moment.
        """
        self._trap = (request, after, arrived := asyncio.Event())
        return asyncio.wait_for(arrived.wait(), 120)

    async def handle(self, request):
        after, arrived = True, None
        if self._trap and self._trap[0].search(f"{request.method} {request.path}"):
            (_, after, arrived), self._trap = self._trap, None
        response = await self._pass_on(request) if after else None
        if arrived:
            arrived.set()
            await asyncio.Future()  # until the sender is gone
        return response

    async def _pass_on(self, request):
        url, body = f"{self._target}{request.raw_path}", await request.read()
        headers = _end_to_end(request.headers)
        async with self._http.request(request.method, url, headers=headers, data=body) as got:
            body = await got.read()
            return web.Response(status=got.status, headers=_end_to_end(got.headers), body=body)


def _end_to_end(headers):
    return {name: value for name, value in headers.items() if name.lower() not in _OF_ONE_HOP}


@asynccontextmanager
async def relay_to(target):
    async with aiohttp.ClientSession() as http:
        relay = Relay(target, http)
        runner = web.ServerRunner(web.Server(relay.handle, handler_cancellation=True))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        relay.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        try:
            yield relay
        finally:
            await runner.cleanup()
