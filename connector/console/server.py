"""The routes. Reads and rendering run on threads of their own, never on the pipeline's."""

import asyncio
import logging
import socket
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler

from connector.console import guard, health
from connector.console.metrics import Metrics
from connector.console.view import View
from connector.errors import ConnectorError, LedgerError
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import requests
from connector.pipeline import admin
from connector.pipeline.intake.feed import ChatFeed

log = structlog.get_logger()

T = TypeVar("T")

_REQUEST = r"/requests/{id:[0-9]{1,9}}"
_READ_TIMEOUT = 8.0  # seconds
_PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"


async def serve(
    listener: socket.socket, token: str, ledger: AsyncLedger, feeds: Sequence[ChatFeed]
) -> None:
    """Serve the console on `listener` until cancelled."""
    routes = _Routes(ledger, feeds)
    app = web.Application(middlewares=[guard.only_with(token), _explain_failures])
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


@web.middleware
async def _explain_failures(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPException:
        raise
    except LedgerError as error:
        log.warning("the console cannot use the ledger", error=str(error))
        raise web.HTTPServiceUnavailable(text="The ledger cannot be used; see the log.") from None
    except ConnectorError as error:
        raise web.HTTPConflict(text=str(error)) from None
    except Exception:
        log.exception("the console failed", path=request.path)
        raise web.HTTPInternalServerError(text="The console failed; see the log.") from None


class _Routes:
    def __init__(self, ledger: AsyncLedger, feeds: Sequence[ChatFeed]) -> None:
        self._ledger = ledger
        self._intakes = feeds
        self._metrics = Metrics()
        self._for_pages = ThreadPoolExecutor(1, "console")
        self._for_probes = ThreadPoolExecutor(1, "probes")  # a search must not fail a health check

    def table(self) -> list[web.AbstractRouteDef]:
        return [
            web.get("/healthz", self._healthz),
            web.get("/metrics", self._scrape),
            web.get("/", self._home),
            web.get(_REQUEST, self._request),
            web.post(_REQUEST + "/{action:retry|stop}", self._steer_request),
            web.post("/{action:hold|release}", self._steer_handoff),
            web.static("/static", Path(__file__).with_name("static")),
        ]

    def close(self) -> None:
        for thread in (self._for_pages, self._for_probes):
            thread.shutdown(wait=False, cancel_futures=True)

    async def _healthz(self, _: web.Request) -> web.Response:
        chats = self._chats()
        verdict = await self._read(self._for_probes, lambda tx: health.judge(tx, chats))
        return web.json_response(verdict.to_json(), status=503 if verdict.problems else 200)

    async def _scrape(self, _: web.Request) -> web.Response:
        chats = self._chats()
        body = await self._read(self._for_probes, lambda tx: self._metrics.scrape(tx, chats))
        return web.Response(body=body, headers={"Content-Type": _PROMETHEUS_TEXT})

    async def _home(self, request: web.Request) -> web.Response:
        try:
            view = View.from_query(request.query)
        except ValueError as error:
            raise web.HTTPBadRequest(text=f"This address is not the console's: {error}.") from None
        chats = self._chats()

        def render(tx: Tx) -> str:
            from connector.console import pages  # Jinja costs memory, and many runs show no page

            return pages.home(tx, chats, view)

        return await self._page(render)

    async def _request(self, request: web.Request) -> web.Response:
        request_id = int(request.match_info["id"])

        def render(tx: Tx) -> str:
            from connector.console import pages

            if found := requests.find(tx, request_id):
                return pages.request(tx, found)
            raise web.HTTPNotFound(text=f"There is no request {request_id}.")

        return await self._page(render)

    async def _steer_request(self, request: web.Request) -> web.Response:
        request_id = int(request.match_info["id"])
        act = admin.retry if request.match_info["action"] == "retry" else admin.stop
        await self._ledger.write(lambda tx: act(tx, admin.find(tx, request_id)))
        raise web.HTTPSeeOther(f"/requests/{request_id}")

    async def _steer_handoff(self, request: web.Request) -> web.Response:
        act = admin.hold if request.match_info["action"] == "hold" else admin.release
        await self._ledger.write(act)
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
