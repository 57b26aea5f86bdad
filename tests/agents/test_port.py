"""Our agents, and the fake one, in the suites that `connector.testing` ships."""

import json
import shlex

import pytest

from connector.agents import command, echo
from connector.agents.acp import plugin as acp
from connector.agents.claude import plugin as claude
from connector.ports import AgentPlugin, Transcript
from connector.ports.settings import AgentSettings
from connector.testing import (
    AgentSuite,
    ConversationSuite,
    FakeAgent,
    ModelsSuite,
    PlansSuite,
    ProgramSuite,
    SteersSuite,
)
from tests.support.acp import scripted_table, steps
from tests.support.claude import bash, claude_table, transcript_files
from tests.support.model import Model, Step, script
from tests.support.process import eventually


class TestFake(AgentSuite):
    plugin = AgentPlugin(about="", settings=AgentSettings, open=lambda *_: FakeAgent())


class TestEcho(AgentSuite):
    plugin = echo.plugin


class TestCommand(ProgramSuite):
    plugin = command.plugin

    def table(self):
        obey = 'prompt=$(cat); echo "$prompt" > prompt; eval "${prompt#*wrote:}"'
        return {"command": ["sh", "-c", obey]}

    def say(self, text):
        return f"printf %s {shlex.quote(text)}"

    def say_and_wait(self, text):
        return f"{self.say(text)}; sleep 600"

    def run(self, command):
        return command

    def fail(self, message):
        return f"{self.say(message)} >&2; exit 1"

    def heard(self):
        return (self.workdir / "prompt").read_text()


@pytest.mark.slow
class TestClaude(ConversationSuite, SteersSuite, PlansSuite, ModelsSuite):
    plugin = claude.plugin

    @pytest.fixture(autouse=True)
    async def _model(self):
        async with Model() as self.model:
            yield

    def table(self):
        return claude_table(self.model)

    def say(self, text):
        return script(text)

    def say_and_wait(self, text):
        return script(Step(text, hold="for good"))

    def run(self, command):
        return script(bash(command), "Done.")

    def fail(self, message):
        return script(Step(message, status=400))

    def heard(self):
        return json.dumps(self.model.calls[-1].body)

    def own_login(self):
        return {"ANTHROPIC_API_KEY": "dummy-own"}

    def leniency(self):
        return {"allowed_tools": ["Bash"], "permission_mode": "acceptEdits"}

    async def until_saved(self, text):
        def saved():
            files = transcript_files(self.workdir.with_name("home"))
            lines = (line for file in files for line in file.read_text().splitlines())
            return any(text in line and '"role":"user"' in line for line in lines)

        await eventually(saved)

    async def test_neither_a_check_nor_an_unknown_transcript_calls_the_model(self):
        await self.open().check()
        await self.open().take_turn(self.turn("Hello", Transcript("unknown")))
        assert not self.model.calls


@pytest.mark.slow
class TestAcp(ConversationSuite, SteersSuite, PlansSuite, ModelsSuite):
    plugin = acp.plugin
    profile = None

    def table(self):
        return scripted_table() | {"profile": self.profile}

    def say(self, text):
        return steps({"say": text})

    def say_and_wait(self, text):
        return steps({"say": text}, "wait")

    def run(self, command):
        return steps({"run": command}, {"say": "Done."})

    def fail(self, message):
        return steps({"error": {"code": -32603, "message": message}})

    def heard(self):
        return (self.workdir / "heard").read_text()

    def leniency(self):
        return {"allowed_tools": ["execute"]}

    @pytest.fixture(autouse=True)
    def _profile(self, request):
        """Plain ACP can neither be steered nor plan."""
        if request.node.name in {*vars(SteersSuite), *vars(PlansSuite)}:
            self.profile = "codex"

    def own_login(self):
        return {"CODEX_API_KEY": "dummy-own"}

    async def test_a_persons_credentials_replace_the_shared_ones(self):
        self.profile = "codex"  # without a profile, a 1on1 is refused
        await super().test_a_persons_credentials_replace_the_shared_ones()
