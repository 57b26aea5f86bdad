"""Procrastinate's worker, with its queries sent through the ledger's connection.

With a pool of its own it exits when the database stays down, and loses a job whose fetch was
committed but not confirmed. Through the ledger it only sees a slow query.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterable
from datetime import timedelta
from typing import Any

from procrastinate import App, JobContext
from procrastinate.connector import BaseAsyncConnector, Notify
from procrastinate.jobs import Job
from procrastinate.manager import JobManager

from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Topic
from connector.ledger.tables import jobs
from connector.rules.ids import RequestId

_POLL = 2.0  # seconds; only a job deferred for later, or a worker short of memory, waits for this
# A worker that was given up may come back, and can fetch only while its heartbeat's row exists.
_KEEP_HEARTBEATS = timedelta(days=30).total_seconds()


async def fetch_jobs(
    ledger: AsyncLedger,
    host: str,
    heartbeat: float,
    may_fetch: Callable[[int], Awaitable[bool]],
    on_job: Callable[[int, RequestId], Awaitable[None]],
    concurrency: int,
) -> None:
    """Send heartbeats and pass jobs to `on_job`, until cancelled.

    `may_fetch` is asked before each fetch, and is given the id of this worker's heartbeat.
    """
    app = App(connector=_ThroughLedger(ledger))
    app.job_manager = _Manager(app.connector, may_fetch)

    @app.task(name=jobs.TASK, retry=False, pass_context=True)
    async def turn(context: JobContext, request_id: RequestId) -> None:
        assert context.job.id is not None
        await on_job(context.job.id, request_id)

    await app.run_worker_async(
        queues=[jobs.queue_of(host), jobs.ANY_HOST],
        concurrency=concurrency,
        fetch_job_polling_interval=_POLL,
        abort_job_polling_interval=_KEEP_HEARTBEATS,  # never: a stop comes through the ledger
        update_heartbeat_interval=heartbeat,
        stalled_worker_timeout=_KEEP_HEARTBEATS,
        shutdown_graceful_timeout=0,
        install_signal_handlers=False,
    )


class _Manager(JobManager):
    def __init__(self, connector: Any, may_fetch: Callable[[int], Awaitable[bool]]) -> None:
        super().__init__(connector)
        self._may_fetch = may_fetch

    async def fetch_job(self, queues: Iterable[str] | None, worker_id: int) -> Job | None:
        if not await self._may_fetch(worker_id):
            return None
        return await super().fetch_job(queues, worker_id)

    async def finish_job(self, *args: Any, **more: Any) -> None:
        """Do nothing: a job is deleted in the commit that ends its turn."""

    async def unregister_worker(self, worker_id: int) -> None:
        """Do nothing: the last heartbeat says how long the host keeps its threads."""


class _ThroughLedger(BaseAsyncConnector):
    def __init__(self, ledger: AsyncLedger) -> None:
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
