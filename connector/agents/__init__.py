"""The agents, and the workspaces that they work in. Only a configured agent is imported."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from connector.agents.worktree import Worktrees
from connector.config.agent import AgentSettings
from connector.errors import UsageError
from connector.ports import Agent, Launcher, Turn, Workspace
from connector.ports.agent import WorkspaceProvider


@dataclass(frozen=True, slots=True)
class SharedFolder:
    """The workspace provider without worktrees: every thread works in `agent.workdir`."""

    workdir: Path

    @asynccontextmanager
    async def enter(self, turn: Turn) -> AsyncIterator[Workspace]:
        yield Workspace(self.workdir, turn.folder)


async def open_workspaces(settings: AgentSettings, launcher: Launcher) -> WorkspaceProvider:
    """Choose where the turns work. Raises `UsageError` if worktrees cannot be made there."""
    if settings.worktree:
        return await Worktrees.open(settings, replace(launcher, env=settings.env))
    return SharedFolder(settings.workdir)


def open_agent(settings: AgentSettings, launcher: Launcher) -> Agent:
    """Build the agent, starting no process. Raises `UsageError` if it lacks something."""
    if not settings.workdir.is_dir():
        raise UsageError(
            f"The agent's working folder {settings.workdir} does not exist. "
            "Create it, or change `agent.workdir`."
        )
    launcher = replace(launcher, env=settings.env)
    match settings.kind:
        case "echo":
            from connector.agents.echo import EchoAgent

            return EchoAgent()
        case "command":
            from connector.agents.command import CommandAgent

            return CommandAgent(settings, launcher)
        case "claude":
            from connector.agents.claude import ClaudeAgent

            return ClaudeAgent(settings, launcher)
        case "acp":
            from connector.agents.acp import AcpAgent

            return AcpAgent(settings, launcher)
        case "attached":
            raise ValueError("an attached agent takes its own requests, and is never opened")
