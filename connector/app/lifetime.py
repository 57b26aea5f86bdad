"""How a long-lived command starts and stops."""

import asyncio
import signal
from collections.abc import Callable, Coroutine
from typing import Any

import structlog

from connector.errors import ConnectorError

log = structlog.get_logger()


def run_until_stopped(main: Callable[[asyncio.Event], Coroutine[Any, Any, None]]) -> None:
    """`main` is given an event that Ctrl-C and SIGTERM set."""

    async def with_signals() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await main(stop)

    try:
        asyncio.run(with_signals())
    except* ConnectorError as errors:
        first: BaseException = errors
        while isinstance(first, BaseExceptionGroup):
            first = first.exceptions[0]
        raise first from None


async def until(stop: asyncio.Event, *jobs: Coroutine[Any, Any, object]) -> None:
    """Run the jobs side by side until `stop` is set, or one of them fails."""
    async with asyncio.TaskGroup() as tasks:
        running = [tasks.create_task(job) for job in jobs]
        await stop.wait()
        log.info("connector: stopping")
        for task in running:
            task.cancel()
