"""The agents. Only the one that was chosen is ever imported."""

from pathlib import Path

from connector.agents.host import Host
from connector.config.agent import AgentSettings
from connector.errors import UsageError
from connector.ports import Agent


def open_agent(settings: AgentSettings, host: Host) -> Agent:
    """Starts nothing. Raises `UsageError` if something that the agent needs is missing."""
    if not settings.workdir.is_dir():
        raise UsageError(
            f"The agent's working folder {settings.workdir} does not exist. "
            "Create it, or change `agent.workdir`."
        )
    agent = _open_kind(settings, host)
    if not settings.worktree:
        return agent

    from connector.agents.worktree import InWorktree

    def open_in(workdir: Path) -> Agent:
        return _open_kind(settings.model_copy(update={"workdir": workdir}), host)

    return InWorktree(open_in, settings, host)


def _open_kind(settings: AgentSettings, host: Host) -> Agent:
    match settings.kind:
        case "echo":
            from connector.agents.echo import EchoAgent

            return EchoAgent()
        case "command":
            from connector.agents.command import CommandAgent

            return CommandAgent(settings, host)
        case "claude":
            from connector.agents.claude import ClaudeAgent

            return ClaudeAgent(settings, host)
        case "acp":
            from connector.agents.acp import AcpAgent

            return AcpAgent(settings, host)
        case "attached":
            raise ValueError("an attached agent takes its own requests, and is never opened")
