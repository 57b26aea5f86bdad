"""`connector worker`."""

import os
import secrets
from pathlib import Path

from connector.app import adapters, lifetime, timers
from connector.clock import Clock
from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.errors import UsageError
from connector.rules.request import ATTACHED


async def work(sources: Sources, settings: Settings, clock: Clock, stop: lifetime.Stop) -> None:
    places, cluster = sources.locations(), settings.cluster
    if isinstance(places.ledger, Path):
        raise UsageError(
            'A worker needs database = "postgresql://…". With SQLite, `connector run` starts '
            "the agents itself."
        )
    lease, lost_after = cluster.lease.total_seconds(), cluster.lost_after.total_seconds()
    member = None
    adapters.warn_of_ignored(settings)

    def patience() -> float:
        return lost_after if member and member.running else lease

    async with lifetime.open_ledger(places.ledger, clock, lease, stop, patience) as ledger:
        from connector.cluster.worker import Member  # the extra is known to be there by now

        _check_agent(settings, await ledger.read(lambda tx: tx.policy.agent))
        places.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A container has the same pid at each start, and must not pass for the worker it replaces.
        name = f"{cluster.host}-{os.getpid()}-{secrets.token_hex(2)}"
        async with (
            adapters.open_crew(sources, settings, clock, worker=name) as crew,
            lifetime.beside(timers.keep_disk_clear(ledger, places.state_dir)),
        ):
            member = Member(ledger, crew, lost_after)
            await member.run(stop, stop.again)


def _check_agent(settings: Settings, runs_agent: str) -> None:
    if settings.agent.kind == ATTACHED:
        raise UsageError("agent.kind: the attached agent needs no worker; see `connector watch`.")
    if "kind" not in settings.agent.model_fields_set and runs_agent not in ("echo", ATTACHED):
        raise UsageError(
            f"The connector runs with the {runs_agent} agent, but this worker has none chosen and "
            "would only echo. Give it the same [agent] section."
        )
