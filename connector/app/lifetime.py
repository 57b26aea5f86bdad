"""How a long-lived command starts and stops."""

import asyncio
import os
import signal
import sys
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Any

import structlog

from connector import logs
from connector.clock import Clock
from connector.errors import ConnectorError, first_of
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.database import DatabaseDown
from connector.ledger.engine.ledger import Ledger

log = structlog.get_logger()


class Stop(asyncio.Event):
    """Set by Ctrl-C or SIGTERM. A second one sets `again`."""

    def __init__(self) -> None:
        super().__init__()
        self.again = asyncio.Event()
        self._to_restart = False

    def for_a_restart(self) -> None:
        self._to_restart = True
        self.set()

    @property
    def restarts(self) -> bool:
        """A signal, before or after, overrules a restart."""
        return self._to_restart and not self.again.is_set()

    def set(self) -> None:
        if self.is_set():
            self.again.set()
        super().set()


def run_until_stopped(main: Callable[[Stop], Coroutine[Any, Any, None]]) -> None:
    stop = Stop()

    async def with_signals() -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await main(stop)

    # The ledger's thread releases the GIL at each call to its driver. While another thread parses
    # someone's markup, it would wait the default 5 ms to get it back, and delay everyone else.
    sys.setswitchinterval(0.0005)
    try:
        asyncio.run(with_signals())
    except* ConnectorError as errors:
        raise first_of(errors) from None
    if stop.restarts:
        # The same process id, so that a supervisor or a service manager goes on watching it.
        log.info("connector: restarting")
        os.execv(sys.executable, own_command())


def own_command() -> list[str]:
    """The command line that starts this process again."""
    # -P: the working folder is the agent's to write in, so no module may be loaded from it.
    return [sys.executable, "-P", "-m", "connector", *sys.argv[1:]]


async def first(*jobs: Coroutine[Any, Any, object]) -> None:
    """Run the jobs side by side until one of them ends."""
    async with asyncio.TaskGroup() as tasks:
        running = [tasks.create_task(job) for job in jobs]
        await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
        for task in running:
            task.cancel()


async def until(stop: asyncio.Event, *jobs: Coroutine[Any, Any, object]) -> None:
    """Run the jobs side by side until `stop` is set, or one of them fails."""
    async with beside(*jobs):
        await stop.wait()
        log.info("connector: stopping")


@asynccontextmanager
async def beside(*jobs: Coroutine[Any, Any, object]) -> AsyncIterator[None]:
    """Run the jobs for as long as the block does."""
    async with asyncio.TaskGroup() as tasks:
        running = [tasks.create_task(job) for job in jobs]
        yield
        for task in running:
            task.cancel()


@asynccontextmanager
async def open_ledger(
    where: Path | str,
    clock: Clock,
    lease: float,
    stop: asyncio.Event,
    timeout: Callable[[], float],
) -> AsyncIterator[AsyncLedger]:
    """Open a ledger that waits out outages. After `stop`, it waits only `timeout()` seconds."""
    with (
        Ledger.open(where, clock, lease=lease) as blocking,
        closing(AsyncLedger(blocking)) as ledger,
    ):
        blocking.on_event = logs.log_event
        try:
            async with beside(_give_up_if_down(ledger, stop, timeout)):
                yield ledger
        except* DatabaseDown:
            log.warning("stopped while the database was away; what was stored is safe")


async def _give_up_if_down(
    ledger: AsyncLedger, stop: asyncio.Event, timeout: Callable[[], float]
) -> None:
    await stop.wait()
    with suppress(TimeoutError):
        while True:
            await ledger.clock.sleep(0.25)
            async with ledger.clock.timeout(timeout()):
                await ledger.read(lambda tx: None)
    ledger.give_up()
