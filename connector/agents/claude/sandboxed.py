"""Claude Code in the sandbox, where the operator's `~/.claude` is out of reach.

Each thread gets a configuration folder of its own. The operator's settings are linked into it,
read-only, and the operator's login never is.
"""

import json
import re
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from connector.agents.claude import launch, transcripts
from connector.ports import Launcher, Transcript, UsageError
from connector.system.environment import NETWORK, matches
from connector.system.files import write_private
from connector.system.sandbox import homes
from connector.system.sandbox.policy import KEYS

SIGN_IN = (
    "The sandbox keeps a stored login out. With a subscription, run `{program} setup-token` and "
    "set CLAUDE_CODE_OAUTH_TOKEN in `agent.env`; otherwise set ANTHROPIC_API_KEY there."
)
LENT = (
    *("CLAUDE.md", "rules", "skills", "agents", "commands"),
    *("hooks", "plugins", "output-styles"),
)
MODEL_KEYS = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
    *("AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_FOUNDRY_API_KEY"),
)
_KEY_PIPES = {
    "ANTHROPIC_API_KEY": "CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR",
    "CLAUDE_CODE_OAUTH_TOKEN": "CLAUDE_CODE_OAUTH_TOKEN_FILE_DESCRIPTOR",
}
# In settings.json these would be plain to the tools, and would overrule the sandbox's own values.
_MOVED_OUT = (*KEYS, *NETWORK, "ANTHROPIC_*", "CLAUDE_CODE_USE_*", "AWS_REGION", "CLOUD_ML_REGION")
_DEFAULTS = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}  # those hosts would be refused


def prepare(
    launcher: Launcher,
    thread_id: int,
    credentials: Mapping[str, str] | None = None,
    transcript: Transcript | None = None,
) -> tuple[Launcher, dict[str, str]]:
    """Lay out the thread's folder, and return the launcher and the variables to start it with.

    Outside the sandbox there is nothing to lay out. Raises `OSError` or `UsageError`.
    """
    if not launcher.sandboxed:
        return launcher, launch.environment(launcher, credentials)
    operators = transcripts.config_folder(launch.environment(launcher))
    settings, moved = _split_settings(operators / "settings.json")
    env = launch.environment(replace(launcher, env={**launcher.env, **moved}), credentials)

    own = launcher.thread_folder(thread_id, "claude")
    cleaned = launcher.thread_folder(thread_id, "claude-settings")
    write_private(cleaned / "settings.json", json.dumps(settings).encode())
    read = [*homes.lend(own, operators, LENT), *homes.lend(own, cleaned, ["settings.json"])]
    read.append(launch.settings_file(launcher, thread_id))
    if transcript:
        _bring_in(transcript, operators, own)
    env = _DEFAULTS | env | dict.fromkeys(("CLAUDE_CONFIG_DIR", launch.LOGIN_FOLDER), str(own))
    sandbox = launcher.sandbox.allowing(read, [own], dict.fromkeys(MODEL_KEYS, model_host(env)))
    return replace(launcher, sandbox=replace(sandbox, key_pipes=_KEY_PIPES)), env


def skip_welcome(config: Path) -> None:
    """Keep a thread's new folder from greeting a person with the first run's questions."""
    homes.remove(file := config / ".claude.json")
    with file.open("x") as new:
        json.dump({"hasCompletedOnboarding": True}, new)


def model_host(env: Mapping[str, str]) -> str:
    """Where Claude Code calls its model, as "name:port"."""
    region, resource = env.get("CLOUD_ML_REGION", "us-east5"), env.get("ANTHROPIC_FOUNDRY_RESOURCE")
    clouds = {
        "BEDROCK": f"bedrock-runtime.{env.get('AWS_REGION', 'us-east-1')}.amazonaws.com",
        "VERTEX": f"{region}-aiplatform.googleapis.com".removeprefix("global-"),
        "FOUNDRY": f"{resource}.services.ai.azure.com",
    }
    cloud = next((c for c in clouds if env.get(f"CLAUDE_CODE_USE_{c}", "0") not in ("", "0")), "")
    variable = f"ANTHROPIC_{cloud}_BASE_URL" if cloud else "ANTHROPIC_BASE_URL"
    try:
        url = urlsplit(env.get(variable) or f"https://{clouds.get(cloud, 'api.anthropic.com')}")
        name, port = url.hostname, url.port or (80 if url.scheme == "http" else 443)
    except ValueError:
        name = None
    if not name:
        raise UsageError(f"{variable} names no host. Write it as https://host/path")
    return f"[{name}]:{port}" if ":" in name else f"{name}:{port}"


def _split_settings(file: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """Read the operator's settings, and take out the variables that sign in or lead somewhere."""
    try:
        settings = dict(json.loads(file.read_bytes().strip() or "{}")) if file.exists() else {}
        env = dict(settings.get("env") or {})
    except (ValueError, TypeError) as error:
        raise UsageError(f"{file} is not valid: {error}. Correct it") from None
    moved = {name: str(env.pop(name)) for name in [*env] if matches(name, _MOVED_OUT)}
    return settings | {"env": env}, moved


def _bring_in(transcript: Transcript, operators: Path, own: Path) -> None:
    """Copy a transcript whose last turn was taken outside the sandbox."""
    if not re.fullmatch(r"[0-9a-f-]{36}", transcript.id):  # it is the agent's word, not a path
        return
    if transcripts.fault(transcript, own) and not transcripts.fault(transcript, operators):
        source = transcripts.find(transcript, operators)
        folder = homes.make_folder(homes.make_folder(own / "projects") / source.parent.name)
        homes.remove(folder / source.name)
        shutil.copyfile(source, folder / source.name)
