"""The `acp` agent's settings and registration."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from connector.ports import Agent, AgentPlugin, Launcher
from connector.ports.settings import AgentSettings, AnyCase, Argv, Names


class AcpSettings(AgentSettings):
    command: Argv = ()
    profile: Annotated[Literal["opencode", "codex", "gemini"], AnyCase] | None = None
    model: str | None = None
    instructions: str = ""
    permission_mode: str | None = None
    allowed_tools: Names = ()

    @model_validator(mode="after")
    def _names_a_program(self) -> Self:
        if not (self.command or self.profile):
            raise ValueError('kind "acp" needs `profile` (opencode, codex or gemini) or `command`')
        return self


def _open(settings: AcpSettings, launcher: Launcher) -> Agent:
    from connector.agents.acp.agent import AcpAgent

    return AcpAgent(settings, launcher)


plugin = AgentPlugin(
    about="another program that speaks the Agent Client Protocol",
    settings=AcpSettings,
    open=_open,
    asks=("command",),
    profiles={"codex": "Codex", "gemini": "Gemini CLI", "opencode": "opencode"},
    credentials=(
        *("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_GENAI_USE_*"),
        *("CODEX_ACCESS_TOKEN", "OPENCODE_AUTH_CONTENT"),
    ),
    login_folders=("CODEX_HOME",),
)
