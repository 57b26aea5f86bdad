"""The real Claude Code, kept to a scratch home folder and the scripted model."""

import json
import os
from unittest.mock import patch

from connector.testing import FakeTurn, bare_environment
from tests.support.agents import agent_settings, make_launcher, open_agent
from tests.support.model import Step

KEY = "dummy-key-of-the-operator"


def in_bare_environment(folder):
    """For agents that the test's own process opens."""
    return patch.dict(os.environ, bare_environment(folder), clear=True)


def claude_table(model, /, *, key=KEY, env=None, **settings):
    """An `[agent]` table. Use it in a bare environment."""
    offline = {
        "ANTHROPIC_BASE_URL": model.url,
        "CLAUDE_CODE_MAX_RETRIES": "1",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_TELEMETRY": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_ERROR_REPORTING": "1",
    }
    login = {"ANTHROPIC_API_KEY": key} if key else {}
    return {"kind": "claude", "env": offline | login | (env or {}), **settings}


class Claude:
    """Opens a new agent for each turn, as a restart would."""

    def __init__(self, folder, model):
        self.model = model
        self.home = folder / "home"
        self.workdir = folder / "work"
        self.workdir.mkdir()
        self.private = ()
        self._folder = folder

    @property
    def launcher(self):
        return make_launcher(self._folder, private=self.private)

    def agent(self, **settings):
        table = claude_table(self.model, **{"workdir": self.workdir} | settings)
        return open_agent(agent_settings(**table), self.launcher)

    def turn(self, text, transcript=None, **facts):
        return FakeTurn(
            text, self.launcher.state_dir / "turn", transcript, workdir=self.workdir, **facts
        )

    async def take(self, turn, **settings):
        return await self.agent(**settings).take_turn(turn)

    async def ask(self, text, transcript=None, **settings):
        return await self.take(self.turn(text, transcript), **settings)

    def write_settings(self, folder, settings):
        (folder / ".claude").mkdir(exist_ok=True)
        (folder / ".claude/settings.json").write_text(json.dumps(settings))


def bash(command, text=""):
    return Step(text, tool="Bash", input={"command": command})


def store_login(folder, token):
    """What `claude auth login` leaves behind for a subscription."""
    login = {
        "accessToken": token,
        "expiresAt": 4 * 10**12,
        "scopes": ["user:inference"],
        "subscriptionType": "max",
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ".credentials.json").write_text(json.dumps({"claudeAiOauth": login}))


def signed_as(call):
    """Every credential that a call to the model carried."""
    values = (call.headers.get(name) for name in ("x-api-key", "authorization"))
    return {value.removeprefix("Bearer ") for value in values if value}


def transcript_files(home):
    return sorted(home.glob(".claude/projects/*/*.jsonl"))
