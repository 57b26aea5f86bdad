"""The stand-in's HTTP side: tokens, scopes, files, and the faults that a test can ask for."""

import asyncio
import json
from collections import defaultdict, deque
from email.utils import format_datetime

from aiohttp import web

from connector.chats.slack.plugin import manifest
from tests.support.slack.methods import Error, Methods
from tests.support.slack.sockets import Sockets
from tests.support.slack.workspace import Workspace

LOST = object()  # a fault: the call takes effect, and the connection drops before its answer
SCOPES = {
    "chat.postMessage": "chat:write",
    "chat.update": "chat:write",
    "reactions.add": "reactions:write",
    "users.info": "users:read",
    "users.list": "users:read",
    "files.info": "files:read",
    "files.getUploadURLExternal": "files:write",
    "files.completeUploadExternal": "files:write",
}
LIST_SCOPES = {"public_channel": "channels", "private_channel": "groups"}


def error(code, **more):
    return web.json_response({"ok": False, "error": code} | more)


def throttle(seconds):
    body = {"ok": False, "error": "ratelimited"}
    return web.json_response(body, status=429, headers={"Retry-After": str(seconds)})


def html_page(status, text="<h1>Error 403</h1>"):
    return web.Response(status=status, text=text, content_type="text/html")


class StandIn:
    def __init__(self, clock):
        self.bot_token = "xoxb-stand-in"
        self.app_token = "xapp-stand-in"
        self.scopes = set(json.loads(manifest())["oauth_config"]["scopes"]["bot"])
        self.calls = []  # (method, arguments)
        self._changed = asyncio.Event()
        self.sockets = Sockets(clock, self._changed)
        self.workspace = Workspace(clock, self._publish)
        self.methods = Methods(self.workspace)
        self._faults = defaultdict(deque)
        self._port = 0
        self._runner = None

    def fail(self, method, *faults):
        """Spoil the next calls of a method, or of "download", one for each fault.

        A fault is a response, `LOST`, an `asyncio.Event` to wait for, or None to spare a call.
        """
        self._faults[method] += faults

    def _publish(self, event):
        if event["type"] != "reaction_added" or "reactions:read" in self.scopes:
            self.sockets.publish(event)

    def called(self, method):
        return [arguments for name, arguments in self.calls if name == method]

    async def until(self, condition):
        """Wait for a call, a socket or an acknowledgement that makes `condition()` true."""
        async with asyncio.timeout(30):
            while not condition():
                self._changed.clear()
                await self._changed.wait()

    async def come_back(self):
        """Serve, on the same port and with the same data as before."""
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/api/{method}", self._api)
        app.router.add_get("/link", self.sockets.serve)
        app.router.add_get("/files-pri/{id}", self._download)
        app.router.add_post("/upload/{id}", self._upload)
        app.on_response_prepare.append(self._stamp)
        app.on_shutdown.append(lambda _: self.sockets.drop())
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port).start()
        self._port = self._runner.addresses[0][1]
        self.workspace.origin = f"http://127.0.0.1:{self._port}"

    async def go_away(self):
        """Refuse connections. People can still talk meanwhile."""
        runner, self._runner = self._runner, None
        if runner:
            await runner.cleanup()

    async def aclose(self):
        await self.go_away()
        await self.sockets.aclose()

    async def _stamp(self, request, response):
        response.headers["Date"] = format_datetime(self.workspace.now(), usegmt=True)
        response.headers["X-OAuth-Scopes"] = ",".join(sorted(self.scopes))

    async def _fault(self, method, arguments):
        self.calls.append((method, arguments))
        self._changed.set()
        fault = self._faults[method].popleft() if self._faults[method] else None
        if isinstance(fault, asyncio.Event):
            await fault.wait()
        return fault

    async def _api(self, request):
        method = request.match_info["method"]
        as_json = request.content_type == "application/json" and request.can_read_body
        arguments = {**request.query, **(await (request.json() if as_json else request.post()))}
        fault = await self._fault(method, arguments)
        if isinstance(fault, web.Response):
            return fault
        response = self._refusal(request, method, arguments)
        if response is None:
            response = self._answer(method, arguments)
        if fault is LOST:
            request.transport.abort()
        return response

    def _refusal(self, request, method, arguments):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if token not in (self.bot_token, self.app_token):
            return error("invalid_auth" if token else "not_authed")
        if (token == self.app_token) != (method == "apps.connections.open"):
            return error("not_allowed_token_type")
        kinds = filter(None, arguments.get("types", "").split(","))
        for scope in [SCOPES.get(method), *(f"{LIST_SCOPES.get(k, k)}:read" for k in kinds)]:
            if scope and scope not in self.scopes:
                return error("missing_scope", needed=scope)
        return None

    def _answer(self, method, arguments):
        if method == "apps.connections.open":
            url = f"ws://127.0.0.1:{self._port}/link?ticket={self.sockets.ticket()}"
            return web.json_response({"ok": True, "url": url})
        if (handler := getattr(self.methods, method.replace(".", "_"), None)) is None:
            return error("unknown_method")
        try:
            return web.json_response({"ok": True} | handler(arguments))
        except Error as refusal:
            return error(str(refusal))

    async def _download(self, request):
        if isinstance(fault := await self._fault("download", request.headers), web.Response):
            return fault
        signed_in = request.headers.get("Authorization") == f"Bearer {self.bot_token}"
        if not signed_in or "files:read" not in self.scopes:
            return html_page(200, "<title>Sign in to Slack</title>")
        description, content = self.workspace.files[request.match_info["id"]]
        kind = "text/html" if description["name"].endswith(".html") else "application/octet-stream"
        return web.Response(body=content, content_type=kind)

    async def _upload(self, request):
        self.calls.append(("upload", request.headers))
        description, _ = self.workspace.files[request.match_info["id"]]
        self.workspace.files[description["id"]] = description, await request.read()
        return web.Response(text="OK")
