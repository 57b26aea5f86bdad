"""The stand-in's HTTP side: the token, rate limits, files, and faults that a test can ask for."""

import asyncio
import json
from collections import defaultdict, deque
from dataclasses import dataclass
from email.utils import format_datetime
from functools import partial

from aiohttp import web

from tests.support.discord.gateway import Gateway
from tests.support.discord.guild import Guild
from tests.support.discord.routes import ROUTES, Error, Routes

LOST = object()  # a fault: the call takes effect, and the connection drops before its answer


def error(status, code=0, message="Something went wrong"):
    return web.json_response({"code": code, "message": message}, status=status)


def throttle(seconds, *, everything=False):
    body = {"code": 0, "message": "Rate limited", "retry_after": seconds, "global": everything}
    return web.json_response(body, status=429)


def html_page(status):
    return web.Response(status=status, text="<h1>Error 403</h1>", content_type="text/html")


@dataclass
class Call:
    name: str  # as in `ROUTES`
    channel: str | None
    arguments: dict
    status: int | None = None


class StandIn:
    def __init__(self, clock):
        self.token = "stand-in.discord.token"
        self.calls = []
        self.limits = {}  # a call's name, to how many of them a channel gets in how many seconds
        self.changed = asyncio.Event()
        self.gateway = Gateway(self)
        self.guild = Guild(clock, self.gateway.publish)
        self.routes = Routes(self.guild, self.gateway)
        self._faults = defaultdict(deque)
        self._windows = {}
        self._port = 0
        self._runner = None

    def fail(self, name, *faults, channel=None):
        """Spoil the next calls of that name, one for each fault.

        A fault is a response, `LOST`, a function to await first, or None to spare a call.
        """
        self._faults[name, channel] += faults

    def lose_next_post(self):
        self.fail("create_message", LOST)

    def called(self, name):
        return [call for call in self.calls if call.name == name]

    async def until(self, condition):
        """Wait for a call or a gateway frame that makes `condition()` true."""
        async with asyncio.timeout(30):
            while not condition():
                self.changed.clear()
                await self.changed.wait()

    async def come_back(self):
        """Serve, on the same port and with the same data as before."""
        app = web.Application(client_max_size=2**26)
        for route, name in ROUTES.items():
            method, path = route.split()
            app.router.add_route(method, f"/api/v10{path}", partial(self._api, name))
        app.router.add_get("/gateway", self.gateway.serve)
        app.router.add_get("/attachments/{id}", self._download)
        app.on_response_prepare.append(self._stamp)
        app.on_shutdown.append(lambda _: self.gateway.drop(resumable=False))
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port).start()
        self._port = self._runner.addresses[0][1]
        self.guild.origin = f"http://127.0.0.1:{self._port}"
        self.gateway.url = self.gateway.resume_url = f"ws://127.0.0.1:{self._port}/gateway"

    async def go_away(self):
        """Refuse connections. People can still talk meanwhile."""
        runner, self._runner = self._runner, None
        if runner:
            await runner.cleanup()

    aclose = go_away

    async def _stamp(self, request, response):
        response.headers["Date"] = format_datetime(self.guild.now(), usegmt=True)

    async def _api(self, name, request):
        call = Call(name, request.match_info.get("channel"), await _arguments(request))
        self.calls.append(call)
        faults = self._faults[name, call.channel] or self._faults[name, None]
        fault = faults.popleft() if faults else None
        self.changed.set()
        if callable(fault):
            await fault()
        response = fault if isinstance(fault, web.Response) else self._answer(call, request)
        call.status = response.status
        if fault is LOST and response.status >= 400:  # nothing was stored, so spoil the next one
            faults.appendleft(fault)
        elif fault is LOST and request.transport:
            request.transport.abort()
        return response

    def _answer(self, call, request):
        if not request.headers["User-Agent"].startswith("DiscordBot ("):
            return error(403, 40333)
        if request.headers.get("Authorization") != f"Bot {self.token}":
            return error(401, 0, "401: Unauthorized")
        headers = self._count(call)
        if headers.get("X-RateLimit-Remaining") == "-1":
            return throttle(float(headers["X-RateLimit-Reset-After"]))
        try:
            self.routes.check_access(**request.match_info)
            body = getattr(self.routes, call.name)(call.arguments, **request.match_info)
        except Error as refusal:
            body, status = refusal.body, refusal.status
        else:
            status = 201 if call.name == "open_thread" else 200
        if body is None:
            return web.Response(status=204, headers=headers)
        # discord.py reads JSON only under exactly this type, with no charset.
        headers["Content-Type"] = "application/json"
        return web.Response(body=json.dumps(body).encode(), status=status, headers=headers)

    def _count(self, call):
        if call.name not in self.limits:
            return {}
        (most, seconds), now = self.limits[call.name], self.guild.now().timestamp()
        left, resets = self._windows.get((call.name, call.channel), (0, now))
        left, resets = (most - 1, now + seconds) if resets <= now else (max(left - 1, -1), resets)
        self._windows[call.name, call.channel] = left, resets
        return {
            "X-RateLimit-Bucket": call.name,
            "X-RateLimit-Remaining": str(left),
            "X-RateLimit-Reset-After": f"{resets - now:.3f}",
        }

    async def _download(self, request):
        self.calls.append(Call("download", None, dict(request.headers)))
        return web.Response(body=self.guild.files[request.match_info["id"]])


async def _arguments(request):
    if request.content_type == "multipart/form-data":
        form = await request.post()
        body = json.loads(form["payload_json"])
        with form["files[0]"].file as file:
            return body | {"file": (body["attachments"][0]["filename"], file.read())}
    return await request.json() if request.can_read_body else dict(request.query)
