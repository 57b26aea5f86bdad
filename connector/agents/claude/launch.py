"""Claude Code's command line, environment and settings.

We start the program ourselves. The SDK would give it all of our environment, chat tokens included,
and a place in our process group.
"""

import json
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from connector.agents.claude.plugin import ClaudeSettings
from connector.agents.claude.transcripts import config_folder
from connector.ports import Launcher, Turn, UsageError, Workspace
from connector.system.environment import NETWORK
from connector.system.extras import how_to_add_extra
from connector.system.sandbox.policy import keys_in

PERMISSION_MODES = ("default", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions")

# Not all of `CLAUDE_*`: if Claude Code started us, many of those belong to its conversation.
INHERITED = (
    *("ANTHROPIC_*", "CLAUDE_CONFIG_DIR", "CLAUDE_SECURESTORAGE_CONFIG_DIR"),
    *("CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_CLIENT_*", "CLAUDE_CODE_MAX_*"),
    *("CLAUDE_CODE_DISABLE_*", "DISABLE_*", "DO_NOT_TRACK"),
)
DEFAULTS = {
    "CLAUDE_CODE_ENTRYPOINT": "sdk-py",
    "CLAUDE_CODE_ENABLE_TODO_TOOLS": "1",  # for the draft's to-do list
    "CLAUDE_CODE_ENABLE_TASKS": "0",  # so that it uses TodoWrite, which always gives the whole list
    "CLAUDE_CODE_MAX_RETRIES": "6",  # half a minute; then the thread hears of the outage
}
# Background work is off: its result would come after the turn, and never be posted.
NO_BACKGROUND = {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}
OUTLIVE_A_TURN = ("CronCreate", "CronDelete", "CronList", "Monitor", "ScheduleWakeup", "Workflow")
REACH_OTHER_CONVERSATIONS = ("ListAgents", "SendMessage")
_NO_SANDBOX_OF_ITS_OWN = {"sandbox": {"enabled": False}}  # which cannot start inside ours

LOGIN_FOLDER = "CLAUDE_SECURESTORAGE_CONFIG_DIR"
LOGIN_VARIABLES = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS", "ANTHROPIC_PROFILE"),
    *("CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX"),
    *("CLAUDE_CODE_USE_FOUNDRY", "AWS_BEARER_TOKEN_BEDROCK"),
)


def command(settings: ClaudeSettings) -> list[str]:
    """What every turn's command line starts with."""
    argv = [
        _program(),
        *("--input-format=stream-json", "--output-format=stream-json", "--verbose"),
        *("--include-partial-messages", "--permission-prompt-tool=stdio"),
        "--system-prompt-snapshot=off",  # or a thread would keep its first instructions for good
        f"--disallowedTools={','.join(OUTLIVE_A_TURN + REACH_OTHER_CONVERSATIONS)}",
    ]
    if settings.instructions:
        argv.append(f"--append-system-prompt={settings.instructions}")
    if settings.permission_mode:
        argv.append(f"--permission-mode={_permission_mode(settings.permission_mode)}")
    if mode_after_plan(settings) == "bypassPermissions":  # or a plan's end could not return to it
        argv.append("--allow-dangerously-skip-permissions")
    if settings.allowed_tools:
        argv.append(f"--allowedTools={','.join(settings.allowed_tools)}")
    return argv


def mode_after_plan(settings: ClaudeSettings) -> str:
    mode = _permission_mode(settings.permission_mode or "default")
    return "default" if mode == "plan" else mode


def environment(launcher: Launcher, credentials: Mapping[str, str] | None = None) -> dict[str, str]:
    if credentials is not None:
        shared = launcher.environment(inherit=INHERITED)
        credentials = _own_login(credentials, shared, launcher)
    return DEFAULTS | launcher.environment(credentials, INHERITED) | NO_BACKGROUND


@contextmanager
def turn_flags(
    turn: Turn, transcript_id: str, env: Mapping[str, str], launcher: Launcher
) -> Iterator[list[str]]:
    """Yield the flags for one turn. Its settings go in a file, since a command line is public."""
    file = settings_file(launcher, turn.thread_id)
    flags = ["--settings", str(file)]
    if turn.transcript is None:
        flags.append(f"--session-id={transcript_id}")
    else:
        # The account may differ from the last turn's: after a 1on1 began, or a new login.
        flags += [f"--resume={transcript_id}", "--allow-account-switch"]
    if turn.planning:  # it may run no command, so it gets the tools for searching
        flags += ["--permission-mode=plan", "--allowedTools=Grep(./**),Glob(./**)"]
    if turn.max_cost is not None:
        flags.append(f"--max-budget-usd={turn.max_cost}")

    file.parent.mkdir(mode=0o700, exist_ok=True)
    file.touch(mode=0o600)
    try:
        file.write_text(json.dumps(_settings(turn, env, launcher)))
        yield flags
    finally:
        file.unlink(missing_ok=True)


def fork_flags(transcript_id: str, workspace: Workspace, launcher: Launcher) -> list[str]:
    """The flags that open a copy of a conversation for a person."""
    flags = [f"--resume={transcript_id}", "--fork-session", "--allow-account-switch"]
    if workspace.folder:
        flags.append(f"--add-dir={workspace.folder}")
    if launcher.sandboxed:
        flags.append(f"--settings={json.dumps(_NO_SANDBOX_OF_ITS_OWN)}")
    return flags


def at_terminal(env: Mapping[str, str]) -> dict[str, str]:
    """Take out the variables that suit only a turn."""
    return dict(env.items() - DEFAULTS.items() - NO_BACKGROUND.items())


def settings_file(launcher: Launcher, thread_id: int) -> Path:
    return _own_folder(launcher) / f"thread-{thread_id}.json"


def _program() -> str:
    sdk = find_spec("claude_agent_sdk")
    if sdk is None or sdk.origin is None:
        raise UsageError(
            f"The claude agent needs the extra `claude`. To add it, {how_to_add_extra('claude')}"
        )
    bundled = Path(sdk.origin).parent / "_bundled"
    if program := shutil.which("claude", path=bundled) or shutil.which("claude"):
        return program
    raise UsageError("Claude Code was not found. Install it, so that `claude` is on the PATH.")


def _permission_mode(typed: str) -> str:
    for mode in PERMISSION_MODES:
        if mode.lower() == typed.lower():
            return mode
    raise UsageError(
        f"`agent.permission_mode` is {typed!r}. Choose one of: {', '.join(PERMISSION_MODES)}."
    )


def _own_folder(launcher: Launcher) -> Path:
    return launcher.state_dir / "claude"


def _own_login(
    credentials: Mapping[str, str], shared: Mapping[str, str], launcher: Launcher
) -> dict[str, str]:
    """Build a 1on1's variables, which hide the operator's logins but keep the transcripts."""
    nobody = str(_own_folder(launcher) / "no-login")
    own = {"ANTHROPIC_CONFIG_DIR": nobody, **credentials}
    own.setdefault(LOGIN_FOLDER, own.pop("CLAUDE_CONFIG_DIR", nobody))
    if "HOME" in own:
        own["CLAUDE_CONFIG_DIR"] = str(config_folder(shared))
    return own


def _settings(turn: Turn, env: Mapping[str, str], launcher: Launcher) -> dict[str, Any]:
    """Build the turn's settings, which override the operator's and the project's."""
    private = (*launcher.private, _own_folder(launcher), config_folder(env) / ".credentials.json")
    settings: dict[str, Any] = {
        "permissions": {
            "additionalDirectories": [str(turn.folder)],
            "allow": [
                *_file_rules(turn.folder),
                *(rule for path in turn.workspace.earlier for rule in _file_rules(path, ["Read"])),
            ],
            "deny": [rule for path in private for rule in _file_rules(path)],
        }
    }
    if turn.planning:
        settings["disableSkillShellExecution"] = True  # no hook sees a skill's own shell lines
        settings["useAutoModeDuringPlan"] = False  # or a model would give the approvals
    if turn.credentials is not None:
        # A key in the operator's settings would beat the one in the environment.
        names = {*LOGIN_VARIABLES, LOGIN_FOLDER, *turn.credentials} - {"CLAUDE_CONFIG_DIR"}
        if launcher.sandboxed:  # tools can read this file, and the sandbox sets those itself
            names -= {*keys_in(env), *NETWORK}
        settings |= {"apiKeyHelper": "", "env": {name: env.get(name, "") for name in names}}
    if launcher.sandboxed:
        settings |= _NO_SANDBOX_OF_ITS_OWN
        settings["permissions"]["defaultMode"] = "default"  # so that it is we who grant each tool
    return settings


def _file_rules(path: Path, tools: Sequence[str] = ("Read", "Edit")) -> list[str]:
    """Rules for a file, or a folder and all in it. `Read` and `Edit` stand for every file tool."""
    rules = []
    for spelling in dict.fromkeys([path.absolute(), path.resolve()]):
        # Escaped once as a gitignore pattern, and once for the brackets around it.
        pattern = re.sub(r"[\\*]", r"\\\g<0>", str(spelling)).replace("[", "[[]")
        pattern = re.sub(r"[\\()]", r"\\\g<0>", pattern)
        rules += [f"{tool}(/{pattern}{rest})" for tool in tools for rest in ("", "/**")]
    return rules
