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

from connector.app import adapters, console, lifetime, preflight, reload, timers
from connector.app.channel_names import ChannelNames
from connector.app.leader import Leader
from connector.clock import Clock
from connector.config import loading
from connector.config.policy import policy_of
from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.errors import UsageError
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.ledger import Ledger
from connector.ledger.tables import runs
from connector.pipeline.service import Service, with_abilities
from connector.pipeline.turns import recovery
from connector.pipeline.turns.runner import Runner
from connector.ports import Chat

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
    locations, lease = sources.locations(), settings.cluster.lease.total_seconds()
    adapters.warn_of_ignored(settings)
    await preflight.require_sandbox(sources, settings, clock)
    async with AsyncExitStack() as opened:
        ledger = await opened.enter_async_context(
            lifetime.open_ledger(locations.ledger, clock, lease, stop, timeout=lambda: lease)
        )
        locations.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        leader = Leader(ledger)
        if not standby:
            await leader.take()
        elif await _stand_by(leader, locations.state_dir, stop):
            settings = _with_todays_allowlist(sources, settings)
        else:
            return
        await opened.enter_async_context(lifetime.beside(leader.keep()))
        started_at = clock.now()
        chats = await opened.enter_async_context(
            adapters.open_chats(settings, ledger, locations.state_dir)
        )
        dispatch = await _dispatcher(ledger, sources, settings, chats, opened)
        names = ChannelNames(ledger, chats, settings)
        policy = await names.added_to(with_abilities(policy_of(settings), chats))
        process = runs.Process(settings.cluster.host, os.getpid())
        this_run = await ledger.write(recovery.start_run, started_at, process, policy)
        ledger.fence(this_run)
        service = Service(
            ledger, chats, settings.secrets(), locations.state_dir, names.before_intake
        )

        def stalled_chats() -> list[str]:  # none in an outage: a restart would not end that
            return service.stalled_chats() if leader.in_touch else []

        launcher = adapters.launcher_for(sources, settings, clock)
        jobs = [
            timers.pulse(locations.state_dir, stalled_chats),
            timers.retention(ledger, launcher, settings.retention),
            *timers.upkeep(ledger, service),
            *await timers.scheduled_prompts(ledger, settings.schedule),
        ]

        async def announce() -> None:
            await service.ready()
            log.info("connector: running", chats=",".join(chats), agent=settings.agent.kind)
            on_ready(ledger.blocking)

        await lifetime.until(
            stop,
            service.run(),
            dispatch(),
            reload.watch(ledger, sources, settings, names),
            console.run(ledger, service, sources, settings),
            timers.run(jobs),
            announce(),
        )
        await ledger.write(runs.end_cleanly, this_run.id)
        await service.sign_off()


async def _dispatcher(
    ledger: AsyncLedger,
    sources: Sources,
    settings: Settings,
    chats: dict[str, Chat],
    opened: AsyncExitStack,
) -> Callable[[], Coroutine[Any, Any, NoReturn]]:
    """With SQLite the run takes the turns itself. With PostgreSQL it watches those who do."""
    if isinstance(sources.locations().ledger, Path):
        resources = await opened.enter_async_context(
            adapters.open_resources(sources, settings, ledger.clock, chats)
        )
        return Runner(ledger, resources).run
    from connector.cluster import roster

    return partial(roster.watch, ledger, settings.cluster.lost_after.total_seconds())


async def _stand_by(leader: Leader, state_dir: Path, stop: asyncio.Event) -> bool:
    """Wait to become the leader. Returns False if the process was stopped first."""
    pulse = timers.run([timers.pulse(state_dir, list)])
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, lambda: None)
    async with asyncio.TaskGroup() as tasks:
        waits = [tasks.create_task(job) for job in (leader.wait_for(), stop.wait(), pulse)]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for wait in waits:
            wait.cancel()
    return not stop.is_set()


def _with_todays_allowlist(sources: Sources, settings: Settings) -> Settings:
    """Read the allowlist again: a standby may have waited for months since it last did."""
    try:
        today = loading.load(sources)
    except UsageError as error:
        log.error("keeping the allowlist that this standby started with", why=str(error))
        return settings
    live = ("allow", "allow_bots", "approvers", "channels")
    return settings.model_copy(update={name: getattr(today, name) for name in live})
