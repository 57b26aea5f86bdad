"""OpenAI's Codex, through `codex-acp`."""

import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path

import acp
from acp import schema

from connector.agents.acp.faults import Fault
from connector.agents.acp.profiles.base import Misconfigured, Profile, link_into
from connector.agents.acp.progress import Progress
from connector.system.environment import home
from connector.system.files import write_private

KEYS = ("CODEX_API_KEY", "OPENAI_API_KEY")
SHARED = ("sessions", "archived_sessions", "AGENTS.md", "skills", "rules", "prompts")
STORES = {"cli_auth_credentials_store": "ephemeral", "mcp_oauth_credentials_store": "file"}
DEFAULTS = {
    "NO_BROWSER": "1",
    "INITIAL_AGENT_MODE": "read-only",  # by default a model would give the approvals
}


class Codex(Profile):
    command = ("codex-acp",)
    inherits = ("CODEX_*", "OPENAI_*")
    install = "Run `npm install -g @agentclientprotocol/codex-acp`."
    sign_in = "Run `codex login`, or set CODEX_API_KEY in `agent.env`."
    model_is_set_at_start = True  # its session option takes only OpenAI's own models
    can_plan = True
    command_mark = "$"  # a skill's. Its other commands, such as `logout`, are not the project's

    _has_key = False
    _restricted = False

    def environment(self) -> dict[str, str]:
        shared = self._variables(None)
        shared_home = Path(shared.get("CODEX_HOME") or home(shared) / ".codex")
        env = DEFAULTS | self._variables(self.credentials)
        personal = self.credentials is not None
        self._has_key = any(map(env.get, KEYS)) and (
            personal or not (shared_home / "auth.json").exists()
        )
        if self._has_key or personal:
            env["CODEX_HOME"] = str(self._home_without_login(shared_home))
            env["CODEX_SQLITE_HOME"] = shared.get("CODEX_SQLITE_HOME", str(shared_home))
        if self._has_key:
            env["DEFAULT_AUTH_REQUEST"] = json.dumps({"methodId": "api-key"})
        elif personal:
            env.pop("DEFAULT_AUTH_REQUEST", None)
        return env | self._choice_of_model(env)

    def _choice_of_model(self, env: Mapping[str, str]) -> dict[str, str]:
        if not (model := self.settings.model):
            return {}
        try:
            config = {**json.loads(env.get("CODEX_CONFIG", "{}")), "model": model}
        except (ValueError, TypeError):
            raise Misconfigured("CODEX_CONFIG must be a JSON object") from None
        return {"CODEX_CONFIG": json.dumps(config)}

    async def restrict(self, connection: acp.Agent, session_id: str, *, read_only: bool) -> None:
        if read_only or self._restricted:
            usual = self.settings.permission_mode or self.environment()["INITIAL_AGENT_MODE"]
            mode = "read-only" if read_only else usual
            await connection.set_session_mode(session_id=session_id, mode_id=mode)
        self._restricted = read_only

    async def steer(self, connection: acp.Agent, session_id: str, text: str) -> bool:
        reply = await connection.ext_method(
            "session/steering",
            {
                "sessionId": session_id,
                "prompt": [{"type": "text", "text": text}],
                # Or, if the turn has just ended, it would start one that nobody awaits.
                "_meta": {"steering": {"idleBehavior": "promptRequired"}},
            },
        )
        return reply.get("outcome") == "injected"

    def command_prompt(self, name: str, arguments: str, request: str) -> str:
        return f"{request}\n\n{name} {arguments}".rstrip()

    def intercept(self, update: object, progress: Progress) -> bool:
        match update:
            case schema.SessionInfoUpdate(field_meta={"codex": {"error": dict(error)}}):
                if error.get("willRetry"):
                    progress.draft.withdraw_paragraph()
                    progress.retrying(Fault(json.dumps(error)))
            case schema.SessionInfoUpdate(
                field_meta={"codex": {"threadStatus": {"type": "systemError"}}}
            ):
                progress.error = progress.error or progress.trouble or Fault("")
            case schema.AgentMessageChunk(
                content=schema.TextContentBlock(text=text), message_id=None
            ):
                # Not the model's words, which have an id. It reports a failed turn this way.
                if progress.error:
                    progress.error = Fault(f"{text.strip()} {progress.error.message}".strip())
            case schema.UsageUpdate(used=used):  # the tokens of its last call, sometimes repeated
                if not progress.context or progress.context.used != used:
                    progress.estimate(used)
                return False
            case _:
                return False
        return True

    async def signed_in(self, connection: acp.Agent) -> bool | None:
        return self._has_key or (await connection.auth_status()).state != "unauthenticated"

    def _home_without_login(self, shared: Path) -> Path:
        """Make a home with the shared settings and transcripts, that keeps its key in memory."""
        config = _read_config(shared)
        if self.credentials is not None:
            require_own_key(shared, self.credentials)
        own = self._own_folder("codex", shared)
        (shared / "sessions").mkdir(parents=True, exist_ok=True)
        link_into(own, shared, SHARED)
        for key, store in STORES.items():
            config = f'{key} = "{store}"\n' + re.sub(rf"(?m)^\s*{key}\s*=.*", "", config)
        write_private(own / "config.toml", config.encode())
        return own


def _read_config(shared: Path) -> str:
    file = shared / "config.toml"
    return file.read_text("utf-8-sig", "replace") if file.exists() else ""


def require_own_key(shared: Path, credentials: Mapping[str, str]) -> None:
    file = shared / "config.toml"
    try:
        settings = tomllib.loads(_read_config(shared))
    except tomllib.TOMLDecodeError as error:
        raise Misconfigured(f"{file} is not valid: {error}") from None
    provider = settings.get("model_providers", {}).get(settings.get("model_provider"), {})
    if provider.keys() & {"experimental_bearer_token", "auth", "http_headers", "env_http_headers"}:
        raise Misconfigured(
            f"a 1on1 would use the shared login in {file}; name it there with `env_key`"
        )
    names = [provider["env_key"]] if "env_key" in provider else KEYS
    if not any(map(credentials.get, names)):
        raise Misconfigured(f"a 1on1 with Codex needs {names[0]} in that person's `env`")
