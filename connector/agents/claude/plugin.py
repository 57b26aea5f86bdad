"""The `claude` agent's settings and registration."""

from connector.ports import Agent, AgentPlugin, Control, Launcher
from connector.ports.settings import AgentSettings, Names


class ClaudeSettings(AgentSettings):
    model: str | None = None
    instructions: str = ""
    permission_mode: str | None = None
    allowed_tools: Names = ()


def _open(settings: ClaudeSettings, launcher: Launcher) -> Agent:
    from connector.agents.claude.agent import ClaudeAgent

    return ClaudeAgent(settings, launcher)


def _variable_for(key: str) -> str:
    return "CLAUDE_CODE_OAUTH_TOKEN" if key.startswith("sk-ant-oat") else "ANTHROPIC_API_KEY"


plugin = AgentPlugin(
    about="Claude Code",
    settings=ClaudeSettings,
    open=_open,
    controls=lambda _: tuple(Control),
    credentials=(
        *("ANTHROPIC_*TOKEN*", "ANTHROPIC_CUSTOM_HEADERS", "ANTHROPIC_PROFILE"),
        *("CLAUDE_CODE_OAUTH_*", "CLAUDE_SECURESTORAGE_CONFIG_DIR", "AWS_BEARER_TOKEN_BEDROCK"),
        *("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"),
    ),
    login_folders=("CLAUDE_CONFIG_DIR", "CLAUDE_SECURESTORAGE_CONFIG_DIR"),
    knows_model_host=True,
    variable_for_key=_variable_for,
)
