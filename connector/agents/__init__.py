"""The agents, and the workspaces that they work in. Only a configured agent is imported."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from connector import plugins
from connector.agents.forges import Forges
from connector.ports import Agent, AgentPlugin, Launcher, Turn, UsageError, Workspace
from connector.ports.agent import WorkspaceProvider
from connector.ports.branches import Declined, Origin
from connector.ports.settings import AgentSettings
from connector.rules.branch_wording import NEEDS_WORKTREE


@dataclass(frozen=True, slots=True)
class SharedFolder:
    """The workspace provider without worktrees: every thread works in `agent.workdir`."""

    workdir: Path
    forges: Forges | None = None  # if the agent works on files

    @asynccontextmanager
    async def enter(self, turn: Turn, left_branch: str | None = None) -> AsyncIterator[Workspace]:
        if self.forges and await self.forges.pull_request_of(Origin.of(turn.thread_id, turn.line)):
            raise Declined(NEEDS_WORKTREE)
        yield self.workspace(turn.folder)

    def workspace(self, folder: Path | None = None) -> Workspace:
        # The operator's own git would run what these name, outside the sandbox.
        read_only = (self.workdir / ".git/hooks", self.workdir / ".git/config")
        return Workspace(self.workdir, folder, read_only)


async def open_workspaces(
    settings: AgentSettings,
    launcher: Launcher,
    forges: Forges | None = None,
    emails: Mapping[str, str] | None = None,
) -> WorkspaceProvider:
    """Choose where the turns work. Raises `UsageError` if worktrees cannot be made there."""
    if not settings.worktree:
        uses_workdir = plugins.agents.load(settings.kind).uses_workdir
        return SharedFolder(settings.workdir, forges if uses_workdir else None)
    from connector.agents.worktree.checkout import locate
    from connector.agents.worktree.provider import Worktrees

    launcher = replace(launcher, env=settings.env)
    checkout = await locate(launcher, settings.workdir, settings.base)
    return Worktrees(settings, launcher, checkout, forges or Forges(), emails or {})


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
