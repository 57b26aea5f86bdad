"""The profiles in the sandbox, where each thread has a home of its own and no stored login."""

import json
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import acp
import structlog

from connector.agents.acp.profiles import codex, gemini
from connector.agents.acp.profiles.base import Profile
from connector.agents.acp.profiles.opencode import SERVER_PASSWORD, Opencode, prompt_again
from connector.ports import LaunchFailed, Workspace
from connector.system.environment import home
from connector.system.sandbox import homes
from connector.system.sandbox.policy import keys_in

log = structlog.get_logger()


class Sandboxed(Profile):
    """Plain ACP. No shared login is within reach, so a 1on1 needs nothing more."""

    keeps_warm = False  # a process keeps its first policy, which names one request's folder
    sign_in = "The sandbox keeps a stored login out. Set the provider's key in `agent.env`."

    def environment(self) -> dict[str, str]:
        env = self._variables(self.credentials)
        own = self.launcher.thread_folder(self.thread_id, "acp")
        operators, sandbox = home(self._variables(None)), self.launcher.sandbox
        # What the operator has listed is found under `~` as usual.
        listed = [path for path in (*sandbox.read, *sandbox.write) if operators in path.parents]
        for name in {path.relative_to(operators).parts[0] for path in listed}:
            homes.remove(own / name)
            (own / name).symlink_to(operators / name)
        self.launcher = self.launcher.allowing(write=[own])
        env |= {f"XDG_{kind}_HOME": str(own / kind.lower()) for kind in ("DATA", "STATE", "CACHE")}
        return env | {"HOME": str(own)} | self._settle(own, env)

    async def bring_in(self, command: Sequence[str], session_id: str) -> None:
        """Copy in a session that was begun outside.

        Only at the thread's first turn inside: after that, the id is a sandboxed agent's word, and
        could name anyone's session.
        """
        own = self.launcher.thread_folder(self.thread_id, "acp")
        if any(own.iterdir()) or not re.fullmatch(r"\w[\w-]{8,}", session_id):
            return
        try:
            await self._copy_session(own, command, session_id)
        except (OSError, LaunchFailed) as error:  # a new one is started from the chat thread
            log.warning("cannot bring a session into the sandbox", why=str(error))

    async def _copy_session(self, own: Path, command: Sequence[str], session_id: str) -> None:
        """There is no telling where an unknown program keeps its sessions."""

    def _settle(self, own: Path, env: dict[str, str]) -> dict[str, str]:
        """Bring the operator's settings into the home `own`. Returns further variables."""
        return {}

    def _lend(self, own: Path, operators: Path, names: tuple[str, ...]) -> None:
        self.launcher = self.launcher.allowing(homes.lend(homes.make_folder(own), operators, names))

    async def signed_in(self, connection: acp.Agent) -> bool | None:
        return bool(keys_in(self._variables(None))) if self.command else None


class SandboxedOpencode(Sandboxed):
    """opencode without its HTTP side, whose port is in the sandbox's own network."""

    command = Opencode.command
    inherits = Opencode.inherits
    install = Opencode.install
    fork_flags = Opencode.fork_flags
    usage_is_per_turn = False

    async def steer(self, connection: acp.Agent, session_id: str, text: str) -> bool:
        return await prompt_again(connection, session_id, text)

    async def _copy_session(self, own: Path, command: Sequence[str], session_id: str) -> None:
        """All of its sessions share one database, so it must take this one out itself."""
        program = [word for word in command if word != "acp"]
        with tempfile.TemporaryDirectory() as empty:  # of any project's plug-ins
            exported = await self.launcher.with_sandbox(False).run(
                "`opencode export`",
                [*program, "export", session_id],
                Workspace(Path(empty)),
                self._variables({}),
            )
        (file := own / "session.json").write_text(exported)
        env, argv = self.environment(), [*program, "import", str(file)]
        await self.launcher.run("`opencode import`", argv, self.workspace, env)

    def _settle(self, own: Path, env: dict[str, str]) -> dict[str, str]:
        shared = self._variables(None)
        operators = Path(shared.get("XDG_CONFIG_HOME") or home(shared) / ".config") / "opencode"
        names = (
            *("opencode.json", "opencode.jsonc", "AGENTS.md", "agent", "agents", "command"),
            *("commands", "skill", "skills", "plugin", "plugins", "node_modules"),
            "package-lock.json",
        )
        self._lend(homes.make_folder(own / "config") / "opencode", operators, names)
        rules = {"task": "deny"}  # a subagent's requests for permission never reach ACP
        if self.settings.permission_mode:
            rules |= dict.fromkeys(("bash", "edit", "webfetch"), "ask")
        return {
            "XDG_CONFIG_HOME": str(own / "config"),
            "OPENCODE_PERMISSION": env.get("OPENCODE_PERMISSION", json.dumps(rules)),
            SERVER_PASSWORD: secrets.token_urlsafe(),  # macOS shares its loopback
        }

    async def signed_in(self, connection: acp.Agent) -> bool | None:
        return await super().signed_in(connection) or None  # some models need no key


class SandboxedCodex(Sandboxed, codex.Codex):
    can_plan = False  # its read-only mode needs its own sandbox

    def _operators(self) -> Path:
        shared = self._variables(None)
        return Path(shared.get("CODEX_HOME") or home(shared) / ".codex")

    async def _copy_session(self, own: Path, command: Sequence[str], session_id: str) -> None:
        source = self._operators()
        _copy(source.glob(f"sessions/*/*/*/*-{session_id}.jsonl"), source, own / "codex")

    def _settle(self, own: Path, env: dict[str, str]) -> dict[str, str]:
        operators = self._operators()
        if self.credentials is not None:
            codex.require_own_key(operators, self.credentials)
        names = ("config.toml", "AGENTS.md", "skills", "rules", "prompts")
        self._lend(own / "codex", operators, names)
        return self._choice_of_model(env) | {
            **dict.fromkeys(("CODEX_HOME", "CODEX_SQLITE_HOME"), str(own / "codex")),
            "NO_BROWSER": "1",
            "INITIAL_AGENT_MODE": "agent-full-access",  # its own sandbox cannot start inside ours
            "DEFAULT_AUTH_REQUEST": json.dumps({"methodId": "api-key"}),
        }


class SandboxedGemini(Sandboxed, gemini.Gemini):
    async def _copy_session(self, own: Path, command: Sequence[str], session_id: str) -> None:
        source = self._shared_folder()
        for chat in source.glob(f"tmp/*/chats/session-*-{session_id[:8]}.json*"):
            _copy([chat, *chat.parents[1].glob(".project_root")], source, own / "gemini/.gemini")

    def _settle(self, own: Path, env: dict[str, str]) -> dict[str, str]:
        names = tuple(name for name in gemini.SHARED if name not in gemini.TRANSCRIPTS)
        self._lend(homes.make_folder(own / "gemini") / ".gemini", self._shared_folder(), names)
        settings = own / "gemini/.gemini/settings.json"
        homes.remove(settings)
        settings.write_text(json.dumps(self._settings_without_login()))
        return {"GEMINI_CLI_HOME": str(own / "gemini"), "GEMINI_CLI_NO_RELAUNCH": "true"}


def _copy(files: Iterable[Path], source: Path, target: Path) -> None:
    """Copy files from below `source` to the same places below `target`."""
    for file in files:
        (copy := target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


IN_THE_SANDBOX: dict[type[Profile], type[Profile]] = {
    Profile: Sandboxed,
    Opencode: SandboxedOpencode,
    codex.Codex: SandboxedCodex,
    gemini.Gemini: SandboxedGemini,
}
