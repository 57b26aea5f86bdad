"""Checks that the sandbox works wherever the settings ask for it. There is no falling back."""

import tempfile
from dataclasses import replace
from pathlib import Path

from connector import plugins
from connector.app.adapters import launcher_for, open_resources
from connector.clock import Clock
from connector.config.agent import table_path
from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.errors import UsageError
from connector.ports.settings import is_loopback
from connector.system.sandbox.policy import real
from connector.system.sandbox.probe import probe


async def check(sources: Sources, settings: Settings, clock: Clock, *, agents: bool) -> None:
    """Raise `UsageError` if a process would not start with these settings."""
    await require_sandbox(sources, settings, clock)
    if agents:
        async with open_resources(sources, settings, clock, {}):
            pass


async def require_sandbox(
    sources: Sources, settings: Settings, clock: Clock, state_dir: Path | None = None
) -> None:
    """Probe each distinct sandbox, or raise `UsageError`. It writes only in `state_dir`."""
    probed = []
    for channel in settings.agent_tables:
        own, agent = settings.sandbox_in(channel), settings.agent_in(channel)
        if not own.enabled:
            continue
        if plugins.agents.load(agent.kind).pulls_work:
            raise UsageError(
                f"The connector does not start the {agent.kind} agent, so it cannot sandbox it. "
                f"Set `sandbox.enabled = false`{f' for {channel}' if channel else ''}"
            )
        for host in own.hosts:
            if is_loopback(f"//{host}") and host.endswith(f":{settings.console.port}"):
                raise UsageError(f"{host} is the console. Take it out of `sandbox.hosts`")
        _require_no_unconfined_neighbour(settings, channel)
        # With worktrees, and on a host that runs no turns, `agent.workdir` is not written.
        shared = agent.workdir if agent.workdir.is_dir() and not agent.worktree else None
        if (own, shared) not in probed:
            probed.append((own, shared))
            launcher = launcher_for(sources, settings, clock, channel)
            launcher = replace(launcher, state_dir=state_dir or launcher.state_dir)
            with tempfile.TemporaryDirectory() as empty:
                await probe(launcher, shared or Path(empty))


def _require_no_unconfined_neighbour(settings: Settings, channel: str) -> None:
    """A coding agent, or git, runs the hooks that it finds in its folder, with no question."""
    agent = settings.agent_in(channel)
    written = [*settings.sandbox_in(channel).write, *([] if agent.worktree else [agent.workdir])]
    for other in settings.agent_tables:
        theirs = settings.agent_in(other)
        if not any(real(theirs.workdir).is_relative_to(real(path)) for path in written):
            continue
        writer, reader = (".".join(table_path(each)) for each in (channel, other))
        if theirs.worktree:
            raise UsageError(
                f"[{reader}] has the connector run git in {theirs.workdir}, outside the sandbox, "
                f"with the settings that [{writer}] can write there. Give [{writer}] "
                "`worktree = true`, and keep that folder out of `sandbox.write`"
            )
        runs_hooks = "permission_mode" in type(theirs).model_fields
        if runs_hooks and not settings.sandbox_in(other).enabled:
            raise UsageError(
                f"[{reader}] works without a sandbox in {theirs.workdir}, and would run the "
                f"hooks that [{writer}] can write there from inside one. Sandbox both, or give "
                f"[{writer}] `worktree = true` or another `workdir`"
            )
