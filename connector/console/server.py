"""The routes. Reads and rendering run on threads of their own, never on the pipeline's."""

import asyncio
import logging
import socket
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import PurePath
from typing import TypeVar

from aiohttp import web

from connector.console import assets, errors, guard, health, pages, view
from connector.console.metrics import Metrics
from connector.console.view import View
from connector.errors import ConnectorError
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import requests, threads
from connector.pipeline import admin
from connector.pipeline.intake.feed import ChatFeed
from connector.rules.request import Reason
from connector.rules.units import counted

T = TypeVar("T")

_REQUEST = r"/requests/{id:[0-9]{1,9}}"
_READ_TIMEOUT = 8.0  # seconds
_RETRIES_PER_COMMIT = 25  # mentions wait while it is written
_MOST_DAYS = 366
_PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"


async def serve(
    listener: socket.socket, token: str, ledger: AsyncLedger, feeds: Sequence[ChatFeed]
) -> None:
    """Serve the console on `listener` until cancelled."""
    routes = _Routes(ledger, feeds)
    # The inner `explain` lets the guard set its cookie on an error page too.
    app = web.Application(middlewares=[errors.explain, guard.only_with(token), errors.explain])
    app.on_response_prepare.append(guard.add_headers)
    app.add_routes(routes.table())
    # aiohttp's own logs quote the request line, which may hold the token.
    silent = logging.Logger(__name__, logging.CRITICAL)
    runner = web.AppRunner(
        app, access_log=None, logger=silent, shutdown_timeout=1, handler_cancellation=True
    )
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        await asyncio.Future()
    finally:
        await runner.cleanup()
        routes.close()


async def _static(request: web.Request) -> web.Response:
    if (name := request.match_info["name"]) not in assets.STATIC:
        raise web.HTTPNotFound(text="The console has no such file.")
    kind = assets.CONTENT_TYPES[PurePath(name).suffix]
    return web.Response(text=assets.STATIC[name], content_type=kind)


class _Routes:
    def __init__(self, ledger: AsyncLedger, feeds: Sequence[ChatFeed]) -> None:
        self._ledger = ledger
        self._intakes = feeds
        self._for_pages = ThreadPoolExecutor(1, "console")
        self._for_probes = ThreadPoolExecutor(1, "probes")  # a search must not fail a health check

    def table(self) -> list[web.AbstractRouteDef]:
        return [
            web.get("/healthz", self._healthz),
            web.get("/metrics", self._scrape),
            web.get("/", self._home),
            web.get(_REQUEST, self._request),
            web.get("/threads/{id:[0-9]{1,9}}", self._thread),
            web.get("/spend", self._spend),
            web.post(_REQUEST + "/{action:retry|stop|drop|allow}", self._steer_request),
            web.post("/{action:hold|release|release-all}", self._steer_handoff),
            web.post(f"/retry/{{reason:{'|'.join(Reason)}}}", self._retry_all),
            web.get("/static/{name}", _static),
        ]

    def close(self) -> None:
        for thread in (self._for_pages, self._for_probes):
            thread.shutdown(wait=False, cancel_futures=True)

    @cached_property
    def _metrics(self) -> Metrics:
        return Metrics()

    async def _healthz(self, _: web.Request) -> web.Response:
        chats = self._chats()
        verdict = await self._read(self._for_probes, lambda tx: health.judge(tx, chats))
        return web.json_response(verdict.to_json(), status=503 if verdict.problems else 200)

    async def _scrape(self, _: web.Request) -> web.Response:
        chats = self._chats()
        body = await self._read(self._for_probes, lambda tx: self._metrics.scrape(tx, chats))
        return web.Response(body=body, headers={"Content-Type": _PROMETHEUS_TEXT})

    async def _home(self, request: web.Request) -> web.Response:
        place, chats = View.from_query(request.query), self._chats()
        return await self._page(lambda tx: pages.home(tx, chats, place))

    async def _request(self, request: web.Request) -> web.Response:
        request_id, place = int(request.match_info["id"]), View.from_query(request.query)

        def render(tx: Tx) -> str:
            if found := requests.find(tx, request_id):
                return pages.request(tx, found, place)
            raise web.HTTPNotFound(text=f"There is no request {request_id}.")

        return await self._page(render)

    async def _thread(self, request: web.Request) -> web.Response:
        thread_id, place = int(request.match_info["id"]), View.from_query(request.query)
        before = view.number(request.query, "older")

        def render(tx: Tx) -> str:
            if found := threads.by_number(tx, thread_id):
                return pages.thread(tx, found, place, before)
            raise web.HTTPNotFound(text=f"There is no thread {thread_id}.")

        return await self._page(render)

    async def _spend(self, request: web.Request) -> web.Response:
        place, days = View.from_query(request.query), view.number(request.query, "days", _MOST_DAYS)
        return await self._page(lambda tx: pages.spending(tx, place, days or 30))

    async def _steer_request(self, request: web.Request) -> web.Response:
        request_id = int(request.match_info["id"])
        actions = {
            "retry": admin.retry,
            "stop": admin.end_work,  # `admin.stop` would drop an answer that has just come
            "drop": admin.drop_posts,
            "allow": admin.let_in,
        }
        act = actions[request.match_info["action"]]
        await self._ledger.write(lambda tx: act(tx, admin.find(tx, request_id)))
        raise web.HTTPSeeOther(f"/requests/{request_id}")

    async def _steer_handoff(self, request: web.Request) -> web.Response:
        actions = {"hold": admin.hold, "release": admin.release, "release-all": admin.release_all}
        await self._ledger.write(actions[request.match_info["action"]])
        raise web.HTTPSeeOther("/")

    async def _retry_all(self, request: web.Request) -> web.Response:
        ids = await self._ledger.read(admin.lately_closed, Reason(request.match_info["reason"]))
        refused = 0
        for start in range(0, len(ids), _RETRIES_PER_COMMIT):
            some = ids[start : start + _RETRIES_PER_COMMIT]
            refused += await self._ledger.write(admin.retry_each, some)
        if refused:
            of_all = f"{refused:,} of {counted(len(ids), 'request')}"
            raise ConnectorError(f"{of_all} cannot be retried. Each one's page says why.")
        raise web.HTTPSeeOther("/")

    def _chats(self) -> dict[str, health.Reading]:
        return {intake.name: health.reading_of(intake) for intake in self._intakes}

    async def _page(self, render: Callable[[Tx], str]) -> web.Response:
        html = await self._read(self._for_pages, render)
        return web.Response(text=html, content_type="text/html")

    async def _read(self, thread: ThreadPoolExecutor, query: Callable[[Tx], T]) -> T:
        def run() -> T:
            with self._ledger.blocking.read() as tx:
                return query(tx)

        try:
            async with self._ledger.clock.timeout(_READ_TIMEOUT):
                return await asyncio.get_running_loop().run_in_executor(thread, run)
        except TimeoutError:
            raise web.HTTPServiceUnavailable(text="The ledger does not answer.") from None
