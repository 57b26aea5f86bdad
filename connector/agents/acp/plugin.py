"""The `acp` agent's settings and registration."""

import re
from pathlib import PurePath
from typing import Annotated, Literal, Self

from pydantic import model_validator

from connector.ports import Agent, AgentPlugin, Control, Launcher
from connector.ports.settings import AgentSettings, AnyCase, Argv, Names

KNOWN_AS = {
    "opencode": ("opencode", "opencode-ai"),
    "codex": ("codex-acp",),
    "gemini": ("gemini", "gemini-cli"),
}
LAUNCHERS = ("npx", "pnpx", "pnpm", "bunx", "bun", "node", "env")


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


def profile_name(settings: AcpSettings) -> str | None:
    """The one named, or else the one whose program or npm package is in `agent.command`."""
    if settings.profile:
        return settings.profile
    launched = PurePath(settings.command[0]).name in LAUNCHERS
    for word in settings.command if launched else settings.command[:1]:
        # The file's name, or the package that it lies in, without a version or an extension.
        names = {PurePath(word).name, *word.partition("node_modules/")[2].split("/")}
        for profile, known_as in KNOWN_AS.items():
            if any(re.split("[@.]", name)[0] in known_as for name in names):
                return profile
    return None


def _controls(settings: AcpSettings) -> tuple[Control, ...]:
    """The protocol itself has only a choice of model. The rest is each program's own."""
    return tuple(Control) if profile_name(settings) in ("opencode", "codex") else (Control.MODEL,)


def _open(settings: AcpSettings, launcher: Launcher) -> Agent:
    from connector.agents.acp.agent import AcpAgent

    return AcpAgent(settings, launcher)


plugin = AgentPlugin(
    about="another program that speaks the Agent Client Protocol",
    settings=AcpSettings,
    open=_open,
    controls=_controls,
    not_in_sandbox=(Control.PLAN,),  # opencode needs its HTTP side for that, Codex its own sandbox
    asks=("command",),
    profiles={"codex": "Codex", "gemini": "Gemini CLI", "opencode": "opencode"},
    credentials=(
        *("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_GENAI_USE_*"),
        *("CODEX_ACCESS_TOKEN", "OPENCODE_AUTH_CONTENT"),
    ),
    login_folders=("CODEX_HOME",),
)
