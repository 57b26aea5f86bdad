"""ACP agents for tests: our scripted one, and the real three, kept to the scripted model.

Use them in a bare environment (`tests.support.claude.in_bare_environment`).
"""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from connector.testing import FakeTurn
from tests.support import dialects
from tests.support.agents import agent_settings, make_launcher, open_agent
from tests.support.model import Anthropic, Step

PROGRAMS = Path(__file__).parents[2] / ".tools/node/node_modules/.bin"
NODE = shutil.which("node")
KEY = "dummy-key-of-the-operator"


def steps(*steps):
    """A prompt for the scripted agent."""
    return "STEPS:" + json.dumps(steps)


def scripted_table(*flags):
    program = str(Path(__file__).with_name("scripted_acp.py"))
    return {"kind": "acp", "command": [sys.executable, "-ISB", program, *flags]}


class Bench:
    """Opens agents that share a home and a working folder, as restarts of one connector do."""

    def __init__(self, folder, table, clock=None):
        self.home = folder / "home"
        self.workdir = folder / "work"
        self.workdir.mkdir()
        self.launcher = make_launcher(folder, clock=clock, private=[self.workdir / "config.toml"])
        self.table = table
        self._opened = []

    def open(self, **settings):
        table = self.table | {"workdir": self.workdir} | settings
        table["env"] = self.table.get("env", {}) | settings.get("env", {})
        self._opened.append(open_agent(agent_settings(**table), self.launcher))
        return self._opened[-1]

    def turn(self, text, transcript=None, **facts):
        return FakeTurn(
            text, self.launcher.state_dir / "turn", transcript, workdir=self.workdir, **facts
        )

    async def aclose(self):
        for agent in self._opened:
            await agent.aclose()


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def _table(program, env):
    if not (NODE and (PROGRAMS / program).exists()):
        pytest.skip(f"{program} is not installed in .tools/node; it needs Node.js and npm")
    path = os.pathsep.join([str(PROGRAMS), str(Path(NODE).parent), os.defpath])
    return {"kind": "acp", "command": [program], "env": {"PATH": path} | env}


class Opencode:
    dialect = Anthropic
    key_name = "ANTHROPIC_API_KEY"

    def table(self, model, home, key="{env:ANTHROPIC_API_KEY}"):
        # With these in place, it does not try to install its plug-in package.
        (home / ".config/opencode/node_modules").mkdir(parents=True, exist_ok=True)
        lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
        write(home / ".config/opencode/package-lock.json", json.dumps(lock))
        facts = {"cost": {"input": 3, "output": 15}, "limit": {"context": 200000, "output": 8000}}
        provider = {
            "npm": "@ai-sdk/anthropic",
            "options": {"baseURL": f"{model.url}/v1", "apiKey": key},
            "models": {"m": facts, "other": facts},
        }
        config = {"model": "mock/m", "small_model": "mock/m", "share": "disabled"}
        config |= {"enabled_providers": ["mock"], "provider": {"mock": provider}}
        off = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE")
        env = {f"OPENCODE_DISABLE_{each}": "1" for each in (*off, "EXTERNAL_SKILLS")}
        env |= {"OPENCODE_PURE": "1", "OPENCODE_CONFIG_CONTENT": json.dumps(config)}
        return _table("opencode", env | {self.key_name: KEY})

    def run(self, command, text=""):
        return Step(text, tool="bash", input={"command": command})

    def read(self, file):
        return Step(tool="read", input={"filePath": str(file)})

    def write(self, file, content):
        return Step(tool="write", input={"filePath": str(file), "content": content})

    def add_command(self, workdir, name, text):
        settings = {"command": {name: {"template": f"{text} $ARGUMENTS"}}}
        write(workdir / "opencode.json", json.dumps(settings))


class Codex:
    dialect = dialects.Responses
    key_name = "CODEX_API_KEY"

    def table(self, model, home):
        config = f"""
            model = "mock"
            model_provider = "mock"
            check_for_update_on_startup = false
            web_search = "disabled"
            analytics.enabled = false
            feedback.enabled = false
            features.plugins = false
            features.apps = false
            [model_providers.mock]
            name = "mock"
            base_url = "{model.url}/v1"
            wire_api = "responses"
            requires_openai_auth = true
            request_max_retries = 0
            stream_max_retries = 1
        """
        write(home / ".codex/config.toml", config)
        write(home / ".codex/auth.json", json.dumps({"OPENAI_API_KEY": KEY}))
        return _table("codex-acp", {})

    def run(self, command, text=""):
        outside = {"sandbox_permissions": "require_escalated", "justification": "It is needed."}
        return Step(text, tool="exec_command", input={"cmd": command} | outside)

    def read(self, file):
        return Step(tool="exec_command", input={"cmd": f"cat {file}"})

    def write(self, file, content):
        patch = f"*** Begin Patch\n*** Add File: {file}\n+{content}\n*** End Patch"
        return Step(tool="exec_command", input={"cmd": f"apply_patch <<'EOF'\n{patch}\nEOF"})

    def add_command(self, workdir, name, text):
        skill = f"---\nname: {name}\ndescription: A skill\n---\n{text}"
        write(workdir / f".agents/skills/{name}/SKILL.md", skill)


class Gemini:
    dialect = dialects.Gemini
    key_name = "GEMINI_API_KEY"

    def table(self, model, home):
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "advanced": {"ignoreLocalEnv": True},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
        }
        write(home / ".gemini/settings.json", json.dumps(settings))
        env = {"GOOGLE_GEMINI_BASE_URL": model.url, "GEMINI_CLI_TRUST_WORKSPACE": "true"}
        return _table("gemini", env | {self.key_name: KEY}) | {"model": "gemini-2.5-flash"}

    def run(self, command, text=""):
        return Step(text, tool="run_shell_command", input={"command": command})

    def read(self, file):
        return Step(tool="read_file", input={"file_path": str(file)})

    def write(self, file, content):
        return Step(tool="write_file", input={"file_path": str(file), "content": content})


def key_of(call):
    """Every credential that a call to the model carried."""
    values = map(call.headers.get, ("x-api-key", "x-goog-api-key", "authorization"))
    return {value.removeprefix("Bearer ") for value in values if value}
