"""`worker` and `migrate`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from connector import logs
from connector.app import lifetime, preflight
from connector.app.worker import work
from connector.cli.common import Config, StateDir, open_ledger, show
from connector.cli.run_flags import AgentKind, Check, LogJson, Verbose, sources_with
from connector.clock import Clock
from connector.config import loading
from connector.config.sources import Sources
from connector.errors import UsageError
from connector.ledger.engine.ledger import Ledger

_COPYING_LEASE = 3600.0  # seconds


def worker(
    agent: AgentKind = None,
    log_json: LogJson = False,
    verbose: Verbose = False,
    check: Check = False,
    config: Config = None,
    state_dir: StateDir = None,
) -> None:
    """Run agents for a connector whose ledger is in PostgreSQL.

    Ctrl-C lets them finish; a second one hands their turns back.
    """
    sources = sources_with(config, state_dir, None, agent)
    settings = loading.load(sources)
    if check:
        asyncio.run(preflight.check(sources, settings, Clock(), agents=True))
        return
    as_json = log_json or settings.log_json
    logs.configure(as_json=as_json, verbose=verbose, secrets=settings.secrets())
    lifetime.run_until_stopped(lambda stop: work(sources.pinned(), settings, Clock(), stop))


def migrate(
    to: Annotated[str, typer.Option(metavar="URL", help="An empty database: postgresql://…")],
    config: Config = None,
    state_dir: StateDir = None,
) -> None:
    """Copy the whole ledger from SQLite to PostgreSQL. Stop the connector first."""
    if not to.strip().startswith(("postgresql://", "postgres://")):
        raise UsageError("--to needs a URL like postgresql://user:password@host:5432/name.")
    if not isinstance(Sources(config, state_dir).locations().ledger, Path):
        raise UsageError(
            "`database` names PostgreSQL already. Take it out of the configuration until the "
            "SQLite ledger is copied. Between two PostgreSQL servers, use pg_dump."
        )
    with (
        open_ledger(config, state_dir) as source,
        Ledger.open(to.strip(), source.clock, lease=_COPYING_LEASE) as target,
    ):
        from connector.ledger.maintenance.copy import copy  # needs the `cluster` extra

        counts = copy(source, target)
    show(
        f"Copied the ledger to {target.database.name}. "
        f"Requests: {counts['requests']:,}; rows in all: {sum(counts.values()):,}.\n"
        "Now set `database` to that URL, and start `connector run` and `connector worker`.\n"
        f"{source.database.name} is unchanged. A run on it would answer new mentions a second time."
    )
