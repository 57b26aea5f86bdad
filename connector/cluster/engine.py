"""Procrastinate's worker, fetching jobs through the ledger's connection.

With a pool of its own it exits when the database stays away, and loses a job whose fetch was
committed but not confirmed. Through the ledger it only sees a slow query.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterable
from datetime import timedelta
from typing import Any

from procrastinate import App
from procrastinate.connector import BaseAsyncConnector, Notify

from connector.ledger import jobs
from connector.ledger.threaded import ThreadedLedger
from connector.ledger.transaction import Topic

_POLL = 2.0  # seconds; only a job that was deferred for later waits for this
# Our own roster decides who is lost. Procrastinate's must not drop a worker that may come back.
_HEARTBEAT, _FORGET_AFTER = timedelta(hours=1), timedelta(days=30)


async def fetch_jobs(
    ledger: ThreadedLedger, host: str, handle: Callable[[int], Awaitable[None]]
) -> None:
    """Until cancelled. The next job is fetched only when `handle` has returned."""
    app = App(connector=_ThroughLedger(ledger))

    @app.task(name=jobs.TASK, retry=False)
    async def turn(request_id: int) -> None:
        await handle(request_id)

    await app.run_worker_async(
        queues=[jobs.queue_of(host), jobs.ANY_HOST],
        concurrency=1,
        delete_jobs="always",
        fetch_job_polling_interval=_POLL,
        abort_job_polling_interval=_HEARTBEAT.total_seconds(),  # a stop comes through the ledger
        update_heartbeat_interval=_HEARTBEAT.total_seconds(),
        stalled_worker_timeout=_FORGET_AFTER.total_seconds(),
        shutdown_graceful_timeout=0,
        install_signal_handlers=False,
    )


class _ThroughLedger(BaseAsyncConnector):
    def __init__(self, ledger: ThreadedLedger) -> None:
        self._ledger = ledger
        # Procrastinate forgets a notification that comes during a fetch, so none may.
        self._querying = asyncio.Lock()

    async def execute_query_all_async(self, query: str, **arguments: Any) -> list[dict[str, Any]]:
        async with self._querying:
            return await self._ledger.write(jobs.run_query, query, arguments)

    async def execute_query_one_async(self, query: str, **arguments: Any) -> dict[str, Any]:
        return (await self.execute_query_all_async(query, **arguments))[0]

    async def execute_query_async(self, query: str, **arguments: Any) -> None:
        await self.execute_query_all_async(query, **arguments)

    async def listen_notify(self, on_notification: Notify, channels: Iterable[str]) -> None:
        with self._ledger.wakeup(Topic.TURNS) as wakeup:
            while True:
                await wakeup.wait()
                async with self._querying:
                    await on_notification(channel="", payload=json.dumps({"type": "job_inserted"}))
