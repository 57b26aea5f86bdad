"""`connector run`."""

import asyncio
import os
from collections.abc import Callable
from contextlib import AsyncExitStack, closing
from functools import partial

import structlog

from connector import logs
from connector.app import adapters, console, lifetime, reload, timers
from connector.clock import Clock
from connector.config.policy import policy_of
from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.errors import AlreadyRunning
from connector.ledger import runs
from connector.ledger.store import Ledger
from connector.ledger.threaded import ThreadedLedger
from connector.pipeline import recovery
from connector.pipeline.stages import Stages, with_abilities
from connector.pipeline.turns import Turns
from connector.system.pulse import write_pulse

log = structlog.get_logger()


async def run(
    sources: Sources,
    settings: Settings,
    clock: Clock,
    stop: asyncio.Event,
    on_ready: Callable[[Ledger], None] = lambda ledger: None,
) -> None:
    places = sources.places()
    async with AsyncExitStack() as opened:
        blocking = opened.enter_context(Ledger.open(places.ledger, clock))
        blocking.on_event = logs.log_event
        _lead(blocking)
        started_at = clock.now()
        ledger = opened.enter_context(closing(ThreadedLedger(blocking)))
        crew = await opened.enter_async_context(adapters.open_crew(sources, settings, clock))
        chats = await opened.enter_async_context(
            adapters.open_chats(settings, ledger, places.state_dir)
        )
        policy = with_abilities(policy_of(settings), chats)
        process = runs.Process(settings.cluster.host, os.getpid())
        run_id = await ledger.write(recovery.start_run, started_at, process, policy)
        stages = Stages(ledger, chats)

        async def announce() -> None:
            await stages.ready()
            log.info("connector: running", chats=",".join(chats), agent=settings.agent.kind)
            on_ready(blocking)

        await lifetime.until(
            stop,
            stages.run(partial(write_pulse, places.state_dir)),
            Turns(ledger, crew).run(),
            reload.watch(ledger, sources, settings),
            console.run(ledger, stages, sources, settings),
            timers.run(ledger, stages, sources, settings),
            announce(),
        )
        await ledger.write(runs.end_cleanly, run_id)


def _lead(ledger: Ledger) -> None:
    if not ledger.database.lead():
        with ledger.read() as tx:
            other = runs.latest_process(tx)
        who = f" (process {other.pid} on {other.host})" if other else ""
        raise AlreadyRunning(
            f"Another connector{who} is using {ledger.database.name}. "
            "Stop that one, or give this one its own --state-dir."
        )
