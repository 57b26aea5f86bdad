"""`connector run`."""

import asyncio
import os
import signal
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import structlog

from connector.app import adapters, console, lifetime, reload, timers
from connector.clock import Clock
from connector.cluster.lead import Lead
from connector.config import loading
from connector.config.policy import policy_of
from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.errors import UsageError
from connector.ledger import runs
from connector.ledger.store import Ledger
from connector.ledger.threaded import ThreadedLedger
from connector.pipeline import recovery
from connector.pipeline.stages import Stages, with_abilities
from connector.pipeline.turns import Turns
from connector.system.pulse import PULSE_INTERVAL, write_pulse

log = structlog.get_logger()


async def run(
    sources: Sources,
    settings: Settings,
    clock: Clock,
    stop: asyncio.Event,
    on_ready: Callable[[Ledger], None] = lambda ledger: None,
    *,
    standby: bool = False,
) -> None:
    places, lease = sources.locations(), settings.cluster.lease.total_seconds()
    adapters.warn_of_ignored(settings)
    async with AsyncExitStack() as opened:
        ledger = await opened.enter_async_context(
            lifetime.open_ledger(places.ledger, clock, lease, stop, timeout=lambda: lease)
        )
        places.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        lead = Lead(ledger)
        if not standby:
            await lead.take()
        elif await _stand_by(lead, places.state_dir, clock, stop):
            settings = _with_todays_allowlist(sources, settings)
        else:
            return
        await opened.enter_async_context(lifetime.beside(lead.keep()))
        started_at = clock.now()
        dispatch = await _dispatcher(ledger, sources, settings, opened)
        chats = await opened.enter_async_context(
            adapters.open_chats(settings, ledger, places.state_dir)
        )
        policy = with_abilities(policy_of(settings), chats)
        process = runs.Process(settings.cluster.host, os.getpid())
        run_id = await ledger.write(recovery.start_run, started_at, process, policy)
        ledger.lead_as(run_id)
        stages = Stages(ledger, chats, settings.secrets())

        def pulse(stalled: list[str]) -> None:  # no restart would bring a database back
            write_pulse(places.state_dir, stalled if lead.in_touch else [])

        async def announce() -> None:
            await stages.ready()
            log.info("connector: running", chats=",".join(chats), agent=settings.agent.kind)
            on_ready(ledger.blocking)

        await lifetime.until(
            stop,
            stages.run(pulse),
            dispatch(),
            reload.watch(ledger, sources, settings),
            console.run(ledger, stages, sources, settings),
            timers.run(ledger, sources, settings),
            announce(),
        )
        await ledger.write(runs.end_cleanly, run_id)


async def _dispatcher(
    ledger: ThreadedLedger, sources: Sources, settings: Settings, opened: AsyncExitStack
) -> Callable[[], Coroutine[Any, Any, NoReturn]]:
    """With SQLite the run takes the turns itself. With PostgreSQL it watches those who do."""
    if isinstance(sources.locations().ledger, Path):
        crew = await opened.enter_async_context(adapters.open_crew(sources, settings, ledger.clock))
        return Turns(ledger, crew).run
    from connector.cluster import roster

    return partial(roster.watch, ledger, settings.cluster.lost_after.total_seconds())


async def _stand_by(lead: Lead, state_dir: Path, clock: Clock, stop: asyncio.Event) -> bool:
    """True once this process leads, False if it was stopped first."""

    async def pulse() -> NoReturn:
        while True:
            write_pulse(state_dir, [])
            await clock.sleep(PULSE_INTERVAL)

    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, lambda: None)
    async with asyncio.TaskGroup() as tasks:
        waits = [tasks.create_task(job) for job in (lead.wait_for(), stop.wait(), pulse())]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for wait in waits:
            wait.cancel()
    return not stop.is_set()


def _with_todays_allowlist(sources: Sources, settings: Settings) -> Settings:
    """A standby may have waited for months, and must not let in someone who has left since."""
    try:
        today = loading.load(sources)
    except UsageError as error:
        log.error("keeping the allowlist that this standby started with", why=str(error))
        return settings
    live = ("allow", "approvers", "channels")
    return settings.model_copy(update={name: getattr(today, name) for name in live})
