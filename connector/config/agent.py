"""The `[agent]` and `[channels.…]` tables, which hold keys that only an agent's plug-in knows."""

from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, PositiveInt

from connector import plugins
from connector.config.sandbox import SandboxSettings
from connector.ports.settings import AgentSettings, AnyCase, Interval, Names

# The first release accepted these with every agent, so they are never unknown.
_RELEASED = ("command", "profile", "model", "instructions", "permission_mode", "allowed_tools")


class Table(AgentSettings):
    """A table as it was written. `Settings.agent_in` has a plug-in check the extra keys."""

    model_config = ConfigDict(extra="allow")

    steering: bool = True
    models: Names = ()
    commands: Names = ()

    def written(self) -> dict[str, Any]:
        return {key: value for key, value in self if key in self.model_fields_set}

    def ignored_by(self, kind: str) -> list[str]:
        """List the keys that mean nothing to that agent."""
        plugin = plugins.agents.load(kind)
        keys = [key for key in self.model_extra or () if key not in plugin.settings.model_fields]
        return [*keys, "env", "worktree", "base", "setup"] if plugin.pulls_work else keys


class AgentTable(Table):
    concurrency: PositiveInt = 4
    timeout: Interval = timedelta(hours=1)
    context: Annotated[Literal["all", "allowed", "none"], AnyCase] = "all"
    channel_context: Annotated[int, Field(ge=0, le=100)] = 0


class Channel(Table):
    allow: Names | None = None
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)


def table_path(channel: str) -> tuple[str, ...]:
    """Where a channel's table is in the configuration."""
    return ("channels", channel) if channel else ("agent",)


def is_known(key: str) -> bool:
    """Whether any installed agent has this key. One that none has is a mistake."""
    if key in _RELEASED or key in AgentSettings.model_fields:
        return True
    return any(key in each.settings.model_fields for each in plugins.agents.working().values())
