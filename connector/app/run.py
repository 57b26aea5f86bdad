"""`connector run`."""

import os
from collections.abc import Callable, Collection, Coroutine
from contextlib import AsyncExitStack, aclosing
from pathlib import Path
from typing import Any, NoReturn

import structlog

from connector.app import adapters, console, lifetime, preflight, standby, timers
from connector.app.channel_list import ChannelList
from connector.app.channel_names import ChannelNames
from connector.app.leader import Leader
from connector.app.live import Agents, Live
from connector.app.orders import Handler, OrderInbox
from connector.app.reload import RunReload
from connector.app.shutdown import Shutdown
from connector.clock import Clock
from connector.config.policy import policy_of
from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.errors import UsageError
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.ledger import Ledger
from connector.ledger.tables import runs
from connector.ledger.tables.orders import RUN, Order, Verb
from connector.pipeline import admin
from connector.pipeline.intake import schedules
from connector.pipeline.service import Service, with_abilities
from connector.pipeline.turns import recovery
from connector.pipeline.turns.runner import Runner

log = structlog.get_logger()


async def run(
    sources: Sources,
    settings: Settings,
    clock: Clock,
    stop: lifetime.Stop,
    on_ready: Callable[[Ledger], None] = lambda ledger: None,
    *,
    as_standby: bool = False,
) -> None:
    """Become the leader, now or as a standby, and then serve until `stop`."""
    locations, lease = sources.locations(), settings.cluster.lease.total_seconds()
    adapters.warn_of_ignored(settings)
    await preflight.require_sandbox(sources, settings, clock)
    async with lifetime.open_ledger(locations.ledger, clock, lease, stop, lambda: lease) as ledger:
        locations.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        leader, inbox = Leader(ledger), await OrderInbox.open(ledger)
        if not as_standby:
            await leader.take()
        elif await standby.wait_to_lead(ledger, leader, inbox, locations.state_dir, stop):
            settings = await standby.todays_settings(sources, settings, clock)
        else:
            return
        async with lifetime.beside(leader.keep()):
            await inbox.drop_earlier()
            await _serve(ledger, Live(sources, settings, clock), leader, inbox, stop, on_ready)


async def _serve(
    ledger: AsyncLedger,
    live: Live,
    leader: Leader,
    inbox: OrderInbox,
    stop: lifetime.Stop,
    on_ready: Callable[[Ledger], None],
) -> None:
    sources, settings, clock = live.sources, live.settings, ledger.clock
    state_dir, started_at = sources.locations().state_dir, clock.now()
    async with AsyncExitStack() as opened:
        chats = await opened.enter_async_context(adapters.open_chats(settings, ledger, state_dir))
        agents = await opened.enter_async_context(aclosing(Agents(sources, clock)))
        # With SQLite the run takes the turns itself. With PostgreSQL it watches those who do.
        takes_turns = isinstance(sources.locations().ledger, Path)
        runner = Runner(ledger, await agents.start(settings, chats)) if takes_turns else None

        names = ChannelNames(ledger, chats, settings)
        policy = await names.added_to(with_abilities(policy_of(settings, sources), chats))
        process = runs.Process(settings.cluster.host, os.getpid())
        this_run = await ledger.write(recovery.start_run, started_at, process, policy)
        ledger.fence(this_run)
        await ledger.write(schedules.adopt, timers.schedules_in(settings))

        channel_list = ChannelList(ledger, chats)

        async def before_intake(chat: str, channels: Collection[str]) -> None:
            channel_list.meet(chat, channels)
            await names.before_intake(chat, channels)

        service = Service(ledger, chats, live.secrets, state_dir, before_intake)
        shutdown = Shutdown(ledger, stop, state_dir, runner.slots.close if runner else None)
        handlers: dict[str, Handler] = {
            **shutdown.handlers,
            Verb.RELOAD: RunReload(ledger, live, chats, names, service, agents, runner),
            Verb.FIRE: lambda order: _fire(ledger, live.settings, order),
            Verb.ALLOW: lambda order: ledger.write(admin.change_access, order),
            Verb.DISALLOW: lambda order: ledger.write(admin.change_access, order),
        }

        async def announce() -> None:
            await service.ready()
            log.info("connector: running", chats=",".join(chats), agent=settings.agent.kind)
            on_ready(ledger.blocking)

        await lifetime.until(
            stop,
            service.run(),
            runner.run() if runner else _watch_workers(ledger, settings),
            inbox.obey(RUN, handlers),
            shutdown.as_the_run(),
            live.following(
                lambda now: now.console, lambda now: console.run(ledger, service, sources, now)
            ),
            *_timers(ledger, live, leader, service),
            channel_list.run(),
            announce(),
        )
        await ledger.write(runs.end_cleanly, this_run.id)
        await service.sign_off()


def _timers(
    ledger: AsyncLedger, live: Live, leader: Leader, service: Service
) -> list[Coroutine[Any, Any, NoReturn]]:
    def stalled_chats() -> list[str]:  # none in an outage: a restart would not end that
        return service.stalled_chats() if leader.in_touch else []

    async def retention(now: Settings) -> None:
        launcher = adapters.launcher_for(live.sources, now, ledger.clock)
        await timers.run([timers.retention(ledger, launcher, now.retention)])

    steady = [
        timers.pulse(live.sources.locations().state_dir, stalled_chats),
        timers.scheduled_prompts(ledger, lambda: live.settings),
        *timers.upkeep(ledger, service),
    ]
    return [timers.run(steady), live.following(lambda now: (now.retention, now.sandbox), retention)]


async def _watch_workers(ledger: AsyncLedger, settings: Settings) -> NoReturn:
    from connector.cluster import roster  # it needs the extra `cluster`

    await roster.watch(ledger, settings.cluster.lost_after.total_seconds())


async def _fire(ledger: AsyncLedger, settings: Settings, order: Order) -> str:
    known = {each.name: each for each in timers.schedules_in(settings)}
    if order.schedule not in known:
        there = f"It has {', '.join(known)}." if known else "It has none."
        raise UsageError(
            f"The running connector has no schedule {order.schedule!r}. {there} "
            "After changing the file, run `connector reload`."
        )
    request = await ledger.write(schedules.fire_now, known[order.schedule])
    return f"Fired {order.schedule} as request {request.id}; see `connector why {request.id}`."
