from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, StringConstraints, model_validator

from connector.ports.settings import AnyCase, Interval, Location, Names, Section


def _no_shell_string(value: object) -> object:
    if isinstance(value, str):
        raise ValueError('must be a list, such as ["my-agent", "--quiet"]; no shell reads it')
    return value


Argument = Annotated[str, StringConstraints(strip_whitespace=False)]
Argv = Annotated[tuple[Argument, ...], BeforeValidator(_no_shell_string)]
AgentKind = Annotated[Literal["claude", "acp", "command", "attached", "echo"], AnyCase]


class Workspace(Section):
    """Which agent works, where and how. A channel may set any of these for itself."""

    kind: AgentKind = "echo"
    command: Argv = ()
    profile: Annotated[Literal["opencode", "codex", "gemini"], AnyCase] | None = None
    workdir: Location = Field(default_factory=Path.cwd)
    model: str | None = None
    instructions: str = ""
    env: dict[str, str] = Field(default_factory=dict, repr=False)
    permission_mode: str | None = None
    allowed_tools: Names = ()
    worktree: bool = False
    setup: Argv = ()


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
