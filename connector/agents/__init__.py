"""The agents, and the workspaces that they work in. Only a configured agent is imported."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from connector.agents.worktree import Worktrees, locate
from connector.ports import Agent, AgentPlugin, Launcher, Turn, UsageError, Workspace
from connector.ports.agent import WorkspaceProvider
from connector.ports.settings import AgentSettings


@dataclass(frozen=True, slots=True)
class SharedFolder:
    """The workspace provider without worktrees: every thread works in `agent.workdir`."""

    workdir: Path

    @asynccontextmanager
    async def enter(self, turn: Turn) -> AsyncIterator[Workspace]:
        # The operator's own git would run what these name, outside the sandbox.
        read_only = (self.workdir / ".git/hooks", self.workdir / ".git/config")
        yield Workspace(self.workdir, turn.folder, read_only)


async def open_workspaces(settings: AgentSettings, launcher: Launcher) -> WorkspaceProvider:
    """Choose where the turns work. Raises `UsageError` if worktrees cannot be made there."""
    if settings.worktree:
        launcher = replace(launcher, env=settings.env)
        return Worktrees(settings, launcher, await locate(launcher, settings.workdir))
    return SharedFolder(settings.workdir)


def open_agent(settings: AgentSettings, launcher: Launcher, plugin: AgentPlugin[Any]) -> Agent:
    """Build the agent, starting no process. Raises `UsageError` if it lacks something."""
    if not settings.workdir.is_dir():
        raise UsageError(
            f"The agent's working folder {settings.workdir} does not exist. "
            "Create it, or change `agent.workdir`."
        )
    assert plugin.open, "an agent that pulls its work is never opened"
    credentials = (*launcher.model_credentials, *plugin.credentials)
    return plugin.open(settings, replace(launcher, env=settings.env, model_credentials=credentials))
