"""The stand-in's front door: who is calling, faults on request, and going away for a while."""

import re
from dataclasses import dataclass
from email.utils import format_datetime

from aiohttp import web

from tests.support.basecamp.account import ACCOUNT, Account
from tests.support.basecamp.lanes import Lanes
from tests.support.basecamp.logins import TOKEN, Logins
from tests.support.basecamp.resources import Resources


@dataclass
class Fault:
    pattern: str
    times: int
    response: dict | None  # None: do the work, then cut the connection


class StandIn:
    def __init__(self, clock, lag):
        self.account = Account(clock)
        self.logins = Logins(clock)
        self.lanes = Lanes(self.account, self.logins, lag)
        self.resources = Resources(self.account)
        self.requests = []  # such as "GET /999/inbox.json?since=now"
        self.user_agents = set()
        self._clock = clock
        self._faults = []
        self._port = 0
        self._runner = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self._port}"

    async def start(self):
        """After a `stop`, it comes back at the same address with all its data."""
        app = web.Application(middlewares=[self._door], client_max_size=2**28)
        for part in (self.logins, self.lanes, self.resources):
            app.add_routes(part.routes())
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port).start()
        self._port = self._runner.addresses[0][1]

    async def stop(self):
        runner, self._runner = self._runner, None
        if runner:
            for stream in self.lanes.streams:
                stream.frames.put_nowait(None)
            await runner.cleanup()

    def fail(self, pattern, status, *, times=1, **response):
        """Turn away the next requests whose "METHOD /path?query" holds the pattern."""
        self._faults.append(Fault(pattern, times, {"status": status, **response}))

    def lose_response(self, pattern, *, times=1):
        self._faults.append(Fault(pattern, times, None))

    @web.middleware
    async def _door(self, request, handler):
        line = f"{request.method} {request.path_qs}"
        self.requests.append(line)
        self.user_agents.add(request.headers.get("User-Agent"))
        fault = next((f for f in self._faults if f.times and re.search(f.pattern, line)), None)
        if fault:
            fault.times -= 1
            if fault.response:
                return web.Response(**fault.response)
        if request.path.startswith(f"/{ACCOUNT}/"):
            self._identify(request)
        response = await handler(request)
        if fault and request.transport:
            request.transport.abort()
        if not response.prepared:
            response.headers["Date"] = format_datetime(self._clock.now(), usegmt=True)
        return response

    def _identify(self, request):
        if "(" not in request.headers.get("User-Agent", ""):
            raise web.HTTPBadRequest(text="Name your application and a contact in User-Agent.")
        token = self.logins.valid(request.headers.get("Authorization", "").removeprefix("Bearer "))
        if token is None:
            raise web.HTTPUnauthorized(text="")
        if token.scope == "read" and request.method != "GET" and "ticket" not in request.path:
            raise web.HTTPForbidden(
                headers={"WWW-Authenticate": 'Bearer error="insufficient_scope"'}
            )
        request[TOKEN] = token
