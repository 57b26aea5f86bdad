"""The stand-in's HTTP: sign-in, paging, `since`, `ETag`, rate limits, redirects and faults.

It has the addresses of an Enterprise server, since loopback has no `api.` host.
"""

import asyncio
import hashlib
import json
import re
from email.utils import format_datetime

from aiohttp import web

from tests.support.github.routes import ROUTES, Call, Failure
from tests.support.github.site import Site, public

TOKEN = "ghp_onlyForTheStandIn"
LOST = "lost"  # as a fault: the call is carried out, and answered with a 502

_IN_REPOSITORY = re.compile(r"/(?:repos/([^/]+/[^/]+)|repositories/(\d+))/?(.*)")


class GitHub:
    def __init__(self, clock):
        self.site = Site(clock)
        self.calls = []
        self.spent = 0  # of the hourly limit
        self.used_up_until = None  # the hourly limit's reset, while it is used up
        self.since_is_inclusive = False
        self.scopes = "repo"
        self._clock = clock
        self._faults = []
        self._port = 0
        self._runner = None

    def fail(self, pattern, *faults):
        """Meet the next calls that match "METHOD path" with these, one each.

        A fault is a `Failure`, `LOST`, or a function to call before the call is served.
        """
        self._faults += [(re.compile(pattern), fault) for fault in faults]

    async def start(self):
        self._runner = web.ServerRunner(web.Server(self._serve), shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, reuse_address=True).start()
        self._port = self._runner.addresses[0][1]
        self.site.url = f"http://127.0.0.1:{self._port}"

    async def stop(self):
        runner, self._runner = self._runner, None
        if runner:
            await asyncio.shield(runner.cleanup())

    async def _serve(self, request):
        path = re.sub("^/api(/v3|(?=/graphql))", "", request.path)
        form = await request.json() if request.can_read_body else None
        at = self._clock.monotonic()
        call = Call(request.method, path, dict(request.query), form, at, self.site)
        self.calls.append(call)
        headers = {"Date": format_datetime(self.site.now(), usegmt=True)}
        headers |= {"X-OAuth-Scopes": self.scopes} if self.scopes is not None else {}
        try:
            self._admit(request)
            call.status, call.answer = self._with_faults(call, headers)
        except Failure as failure:
            call.status, call.answer = failure.status, failure.body
            headers |= failure.headers
        text = json.dumps(call.answer)
        if call.method == "GET" and call.status == 200:
            headers["ETag"] = f'W/"{hashlib.sha256(text.encode()).hexdigest()}"'
            if request.headers.get("If-None-Match") == headers["ETag"]:
                call.status = 304
                return web.Response(status=304, headers=headers)
        self.spent += 1
        return web.json_response(text=text, status=call.status, headers=headers)

    def _admit(self, request):
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            raise Failure(401, "Bad credentials")
        if self.used_up_until and self.site.now() < self.used_up_until:
            reset = str(int(self.used_up_until.timestamp()))
            headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": reset}
            raise Failure(403, "API rate limit exceeded", headers)

    def _with_faults(self, call, headers):
        line = f"{call.method} {call.path}"
        planned = next((each for each in self._faults if each[0].fullmatch(line)), None)
        if planned is None:
            return self._answer(call, headers)
        self._faults.remove(planned)
        _, fault = planned
        if isinstance(fault, Failure):
            raise fault
        if fault is LOST:
            self._answer(call, headers)
            raise Failure(502, "Server Error")
        fault()
        return self._answer(call, headers)

    def _answer(self, call, headers):
        path = call.path
        if inside := _IN_REPOSITORY.fullmatch(path):
            name, id, path = inside.groups()
            call.repo = self._repository(name, id, path)
            if call.method != "GET" and call.repo.about["archived"]:
                raise Failure(403, "Repository was archived so is read-only.")
        for method, pattern, handler in ROUTES:
            if method == call.method and (found := pattern.fullmatch(path)):
                answer = handler(call, *found.groups())
                status, answer = answer if isinstance(answer, tuple) else (200, answer)
                rows = self._page(call, answer, headers) if isinstance(answer, list) else answer
                return status, public(rows)
        raise Failure(404)

    def _repository(self, name, id, rest):
        visible = [repo for repo in self.site.repositories if not repo.hidden]
        for repo in visible:
            if id == str(repo.about["id"]) or (name or "").lower() == repo.about["full_name"]:
                return repo
        for repo in visible:
            if name in repo.earlier_names:
                url = f"{self.site.url}/api/v3/repositories/{repo.about['id']}/{rest}".rstrip("/")
                raise Failure(301, "Moved Permanently", {"Location": url})
        raise Failure(404)

    def _page(self, call, rows, headers):
        rows = [row for row in rows if not row.get("_late")]
        if since := call.query.get("since"):
            rows = [row for row in rows if row["updated_at"] >= since]
            rows = [row for row in rows if self.since_is_inclusive or row["updated_at"] != since]
        size, page = min(int(call.query.get("per_page", 30)), 100), int(call.query.get("page", 1))
        if len(rows) > page * size:
            headers["Link"] = f'<{self.site.url}/api/v3{call.path}?page={page + 1}>; rel="next"'
        return rows[(page - 1) * size : page * size]
