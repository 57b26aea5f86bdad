from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from connector.config.values import AnyCase, Interval, Location, Names, Section

AgentKind = Annotated[Literal["claude", "acp", "command", "attached", "echo"], AnyCase]


class Workspace(Section):
    """Which agent works, where and how. A channel may set any of these for itself."""

    kind: AgentKind = "echo"
    command: tuple[str, ...] = ()
    profile: Annotated[Literal["opencode", "codex", "gemini"], AnyCase] | None = None
    workdir: Location = Field(default_factory=Path.cwd)
    model: str | None = None
    instructions: str = ""
    env: dict[str, str] = Field(default_factory=dict, repr=False)
    permission_mode: str | None = None
    allowed_tools: Names = ()
    worktree: bool = False
    setup: tuple[str, ...] = ()


class AgentSettings(Workspace):
    concurrency: PositiveInt = 4
    timeout: Interval = timedelta(hours=1)
    context: Annotated[Literal["all", "allowed", "none"], AnyCase] = "all"

    @model_validator(mode="after")
    def _names_a_program(self) -> Self:
        if self.kind == "command" and not self.command:
            raise ValueError('kind "command" needs `command`, such as ["my-agent", "--quiet"]')
        if self.kind == "acp" and not (self.command or self.profile):
            raise ValueError('kind "acp" needs `profile` (opencode, codex or gemini) or `command`')
        return self
