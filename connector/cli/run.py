"""`run` and `supervise`."""

import asyncio
import shlex
import shutil
import sys
from pathlib import Path

from connector import logs, plugins
from connector.app import lifetime, preflight
from connector.app.run import run as serve
from connector.cli import keyboard
from connector.cli.common import Config, StateDir, remark
from connector.cli.run_flags import (
    AgentKind,
    Allow,
    Check,
    LogJson,
    Standby,
    Verbose,
    passed_on,
    sources_with,
)
from connector.clock import Clock
from connector.config import loading
from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.ledger.engine.ledger import Ledger
from connector.supervisor.loop import supervise as keep_alive


def run(
    allow: Allow = None,
    agent: AgentKind = None,
    standby: Standby = False,
    log_json: LogJson = False,
    verbose: Verbose = False,
    check: Check = False,
    config: Config = None,
    state_dir: StateDir = None,
) -> None:
    """Read the chats, and have the agent answer each allowed mention."""
    sources = sources_with(config, state_dir, allow, agent)
    settings = _load_settings(sources)
    if check:
        takes_turns = isinstance(sources.locations().ledger, Path)
        asyncio.run(preflight.check(sources, settings, Clock(), agents=takes_turns))
        return
    as_json = log_json or settings.log_json
    logs.configure(as_json=as_json, verbose=verbose, secrets=settings.secrets())

    def on_ready(ledger: Ledger) -> None:
        if plugins.DEFAULT_CHAT in settings.chats and not as_json:
            _welcome(ledger, sources)

    lifetime.run_until_stopped(
        lambda stop: serve(sources.pinned(), settings, Clock(), stop, on_ready, as_standby=standby)
    )


def supervise(
    allow: Allow = None,
    agent: AgentKind = None,
    standby: Standby = False,
    log_json: LogJson = False,
    verbose: Verbose = False,
    config: Config = None,
    state_dir: StateDir = None,
) -> None:
    """Keep a `run` alive: start it again when it dies or freezes."""
    sources = sources_with(config, state_dir, allow, agent)
    settings = _load_settings(sources)
    arguments = [
        *passed_on(allow, agent),
        *(["--standby"] if standby else []),
        *(["--log-json"] if log_json or settings.log_json else []),
        *(["--verbose"] if verbose else []),
        *_location_flags(sources),
    ]
    frozen_after = settings.supervise.frozen_after.total_seconds()
    keep_alive(sources.locations().state_dir, arguments, frozen_after)


def _load_settings(sources: Sources) -> Settings:
    settings = loading.load(sources)
    loading.require_someone_allowed(settings)
    return settings


def _location_flags(sources: Sources) -> list[str]:
    given = {"--config": sources.config, "--state-dir": sources.state_dir}
    return [word for flag, path in given.items() if path for word in (flag, str(path))]


def _welcome(ledger: Ledger, sources: Sources) -> None:
    started_as = Path(sys.argv[0])
    on_path = shutil.which("connector") == str(started_as) or started_as.name != "connector"
    command = shlex.join(["connector" if on_path else sys.argv[0], "say"])
    command = " ".join([command, '"hello"', *map(shlex.quote, _location_flags(sources))])
    remark(f"\nTry it, in another terminal:\n\n    {command}\n")
    if keyboard.listen(ledger):
        remark("Or type a line here. Ctrl-C stops the connector.\n")
