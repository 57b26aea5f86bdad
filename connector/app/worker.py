"""`connector worker`."""

import os
import secrets
from contextlib import aclosing
from pathlib import Path

from connector import plugins
from connector.app import adapters, lifetime, preflight, timers
from connector.app.live import Agents, Live
from connector.app.orders import OrderInbox
from connector.app.reload import WorkerReload
from connector.app.shutdown import Shutdown
from connector.clock import Clock
from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.errors import UsageError
from connector.ledger.tables.orders import Verb
from connector.rules.policy import Policy


async def work(sources: Sources, settings: Settings, clock: Clock, stop: lifetime.Stop) -> None:
    locations, cluster = sources.locations(), settings.cluster
    if isinstance(locations.ledger, Path):
        raise UsageError(
            'A worker needs database = "postgresql://…". With SQLite, `connector run` starts '
            "the agents itself."
        )
    lease, lost_after = cluster.lease.total_seconds(), cluster.lost_after.total_seconds()
    worker = None
    adapters.warn_of_ignored(settings)
    await preflight.require_sandbox(sources, settings, clock)

    def timeout() -> float:
        return lost_after if worker and worker.running else lease

    async with lifetime.open_ledger(locations.ledger, clock, lease, stop, timeout) as ledger:
        from connector.cluster.worker import Worker  # the extra is known to be there by now

        _check_agent(settings, await ledger.read(lambda tx: tx.policy))
        locations.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A container has the same pid at each start, and must not pass for the worker it replaces.
        name = f"{cluster.host}-{os.getpid()}-{secrets.token_hex(2)}"
        live, inbox = Live(sources, settings, clock), await OrderInbox.open(ledger)
        async with (
            adapters.open_chats(settings, ledger, locations.state_dir, only_forges=True) as forges,
            aclosing(Agents(sources, clock, name)) as agents,
        ):
            worker = Worker(ledger, await agents.start(settings, forges), lost_after)
            shutdown = Shutdown(ledger, stop, locations.state_dir, worker.runner.slots.close)
            reload = WorkerReload(ledger, live, forges, agents, worker.runner, name)

            async def clear_disk(now: Settings) -> None:
                launcher = adapters.launcher_for(sources, now, clock)
                await timers.run(timers.for_a_worker(ledger, launcher))

            async with lifetime.beside(
                inbox.obey(name, shutdown.handlers | {Verb.RELOAD: reload}),
                shutdown.as_a_worker(name, worker.abandon_turns),
                live.following(lambda now: now.sandbox, clear_disk),
            ):
                await worker.run(stop, stop.again)


def _check_agent(settings: Settings, policy: Policy) -> None:
    kind, runs_agent = settings.agent.kind, policy.agent
    if plugins.agents.load(kind).pulls_work:
        raise UsageError(f"agent.kind: the {kind} agent needs no worker; see `connector watch`.")
    if "kind" not in settings.agent.model_fields_set and runs_agent not in {kind, *policy.pulling}:
        raise UsageError(
            f"The connector runs with the {runs_agent} agent, but this worker has none chosen and "
            "would only echo. Give it the same [agent] section."
        )
