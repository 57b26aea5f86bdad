"""Google's Gemini CLI."""

import json
import re
from dataclasses import replace
from pathlib import Path

import acp
from acp import schema

from connector.agents.acp.faults import Fault
from connector.agents.acp.permissions import ToolCall
from connector.agents.acp.profiles.base import Misconfigured, Profile, link_into
from connector.agents.acp.progress import Progress
from connector.system.environment import home
from connector.system.files import write_private

TRANSCRIPTS = ("tmp", "history")
SHARED = (
    *(*TRANSCRIPTS, "trustedFolders.json", "GEMINI.md"),
    *("policies", "skills", "commands", "agents"),
)
RETRY = re.compile(r"\[Retry \d+/\d+\] ")


class Gemini(Profile):
    command = ("gemini", "--acp")
    inherits = ("GEMINI_*", "GOOGLE_*")
    install = "Run `npm install -g @google/gemini-cli`."
    sign_in = "Run `gemini` and sign in, or set GEMINI_API_KEY in `agent.env`."
    model_is_set_at_start = True
    keeps_warm = False  # it can be given the turn's folder only as it starts

    def arguments(self) -> list[str]:
        model = [f"--model={self.settings.model}"] if self.settings.model else []
        folders = filter(None, (self.workspace.folder, *self.workspace.earlier))
        return [*model, *(f"--include-directories={folder}" for folder in folders)]

    def environment(self) -> dict[str, str]:
        # Gemini would relaunch itself, and the second process would hide the first one's death.
        env = self._variables(self.credentials) | {"GEMINI_CLI_NO_RELAUNCH": "true"}
        if self.credentials is not None:
            if not self.credentials.get("GEMINI_API_KEY"):
                raise Misconfigured(
                    "a 1on1 with Gemini needs GEMINI_API_KEY in that person's `env`"
                )
            env["GEMINI_CLI_HOME"] = str(self._home_without_login())
            env["GEMINI_FORCE_FILE_STORAGE"] = "true"  # the keychain has the shared MCP tokens
        return env

    def intercept(self, update: object, progress: Progress) -> bool:
        match update:
            case schema.AgentThoughtChunk(field_meta={"retry": True}):
                progress.draft.withdraw_paragraph()
                progress.show()
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)) if (
                RETRY.match(text)
            ):
                progress.retrying(Fault(text))
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)) if (
                text.startswith("[MODE_UPDATE] ")
            ):
                pass
            case _:
                return False
        return True

    def complete(self, call: ToolCall) -> ToolCall:
        """Fill in a command's arguments: Gemini gives only a title, and its folder in a note."""
        if call.kind != "execute" or call.arguments:
            return call
        usual = f"[current working directory {self.workspace.workdir}]"
        notes = (note.removeprefix(usual).strip() for note in call.notes)
        return replace(call, arguments={"command": call.title}, notes=tuple(filter(None, notes)))

    async def signed_in(self, connection: acp.Agent) -> bool | None:
        env = self._variables(None)
        if env.get("GEMINI_API_KEY") or (self._shared_folder() / "oauth_creds.json").exists():
            return True
        # Once someone has chosen how to sign in, the login may be in the keychain.
        return None if (self._shared_folder() / "settings.json").exists() else False

    def _shared_folder(self) -> Path:
        env = self._variables(None)
        return Path(env.get("GEMINI_CLI_HOME") or home(env)) / ".gemini"

    def _settings_without_login(self) -> object:
        file = self._shared_folder() / "settings.json"
        try:
            settings = json.loads(file.read_bytes()) if file.exists() else {}
            settings.setdefault("security", {})["auth"] = {"selectedType": "gemini-api-key"}
        except (ValueError, TypeError, AttributeError):
            raise Misconfigured(f"{file} must be plain JSON, without comments") from None
        return settings

    def _home_without_login(self) -> Path:
        """Make a home with the shared settings and transcripts, that signs in by API key only."""
        shared, settings = self._shared_folder(), self._settings_without_login()
        own = self._own_folder("gemini", shared)
        for name in TRANSCRIPTS:
            (shared / name).mkdir(parents=True, exist_ok=True)
        link_into(own / ".gemini", shared, SHARED)
        write_private(own / ".gemini/settings.json", json.dumps(settings).encode())
        return own
