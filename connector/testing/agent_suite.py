"""What every agent must do, as tests to inherit. Take the last class that fits your agent:

    class TestShout(AgentSuite):
        plugin = shout.plugin

        def expected(self, text):
            return text.upper()

Each test runs with a scratch home folder, and none of the variables of whoever runs it.
"""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, ClassVar
from unittest.mock import patch

import pytest
import pytest_asyncio

from connector.agents import open_agent
from connector.ports import (
    Agent,
    AgentPlugin,
    Answer,
    Clock,
    Decision,
    Failure,
    Interruption,
    Launcher,
    Limit,
    OverLimit,
    TakesOptions,
    Transcript,
    TranscriptLost,
)
from connector.testing.fake_agent import FakeTurn
from connector.testing.orphans import Orphans

CHAT_TOKEN = "dummy-token-of-the-chat"


def bare_environment(folder: Path) -> dict[str, str]:
    """Make a home and a temporary folder, and return variables that name only those."""
    for name in ("home", "tmp"):
        (folder / name).mkdir(exist_ok=True)
    return {"PATH": os.defpath, "HOME": str(folder / "home"), "TMPDIR": str(folder / "tmp")}


@pytest.mark.asyncio
class AgentSuite:
    """For every agent. Set `plugin`, and override the first three methods as far as need be."""

    plugin: ClassVar[AgentPlugin[Any]]

    def table(self) -> dict[str, Any]:
        """The `[agent]` keys that it needs."""
        return {}

    def say(self, text: str) -> str:
        """A request that makes it say `text`."""
        return text

    def expected(self, text: str) -> str:
        """What the answer to `say(text)` must contain."""
        return text

    @pytest_asyncio.fixture(autouse=True)
    async def _surroundings(self, tmp_path: Path) -> AsyncIterator[None]:
        self.workdir, state_dir = tmp_path / "work", tmp_path / "state"
        self.workdir.mkdir()
        state_dir.mkdir()
        self.launcher = Launcher(state_dir, Clock(), secrets=(CHAT_TOKEN,))
        with patch.dict(os.environ, bare_environment(tmp_path), clear=True):
            async with AsyncExitStack() as self._opened:
                yield

    def open(self, **keys: Any) -> Agent:
        """Open the agent as the connector would, with these keys added to `table`."""
        table = self.table()
        env = table.get("env", {}) | keys.get("env", {})
        settings = self.plugin.settings(**table | keys | {"workdir": self.workdir, "env": env})
        agent = open_agent(settings, self.launcher, self.plugin)
        self._opened.push_async_callback(agent.aclose)
        return agent

    def turn(self, text: str, transcript: Transcript | None = None, **facts: Any) -> FakeTurn:
        """Make a turn in which the first question is granted."""
        facts.setdefault("decisions", [Decision(True)])
        folder = self.launcher.state_dir / "turn"
        return FakeTurn(text, folder, transcript, workdir=self.workdir, **facts)

    async def test_threads_side_by_side_get_whole_unmixed_answers(self) -> None:
        agent = self.open()
        texts = [f"**{word}** `é` 🍐\n\n- {word} again" for word in ("quince", "medlar")]
        turns = [self.turn(self.say(text), thread_id=number) for number, text in enumerate(texts)]
        answers = await asyncio.gather(*map(agent.take_turn, turns))

        for text, other, answer in zip(texts, ("medlar", "quince"), answers, strict=True):
            assert isinstance(answer, Answer)
            assert answer.text.count(self.expected(text)) == 1
            assert other not in answer.text.lower()

    async def test_it_stores_a_transcript_only_if_it_says_that_it_keeps_them(self) -> None:
        agent, turn = self.open(), self.turn(self.say("Hello"))
        answer = await agent.take_turn(turn)
        assert isinstance(answer, Answer)
        if agent.keeps_transcripts:
            assert turn.remembered and answer.transcript
            assert turn.remembered.id == answer.transcript.id
        else:
            assert (turn.remembered, answer.transcript) == (None, None)

    async def test_it_ignores_an_option_that_it_does_not_take(self) -> None:
        agent = self.open()
        assert not (isinstance(agent, TakesOptions) and "flavour" in agent.option_names)
        answer = await agent.take_turn(self.turn(self.say("Hello"), options={"flavour": "sour"}))
        assert isinstance(answer, Answer)
        assert self.expected("Hello") in answer.text

    async def test_a_sound_agent_passes_its_check(self) -> None:
        findings = await self.open().check()
        assert findings
        assert all(finding.ok for finding in findings)


class ProgramSuite(AgentSuite):
    """For an agent that starts a program, which can run commands and takes `instructions`."""

    def say_and_wait(self, text: str) -> str:
        """A request that makes it say `text`, and then never finish."""
        raise NotImplementedError

    def run(self, command: str) -> str:
        """A request that makes it run a shell command."""
        raise NotImplementedError

    def fail(self, message: str) -> str:
        """A request that makes it fail with this error."""
        raise NotImplementedError

    def heard(self) -> str:
        """All that its model was last given."""
        raise NotImplementedError

    def own_login(self) -> dict[str, str]:
        """The variables with which a person signs in to it."""
        return {}

    @pytest_asyncio.fixture
    async def orphans(self) -> AsyncIterator[Orphans]:
        async with Orphans() as orphans:
            yield orphans

    async def _variables_of_a_tool(self, agent: Agent, **facts: Any) -> str:
        await agent.take_turn(self.turn(self.run("env > variables"), **facts))
        return (self.workdir / "variables").read_text()

    async def test_it_works_in_the_turns_workspace(self, tmp_path: Path) -> None:
        turn = self.turn(self.run("touch made"))
        turn.workdir = tmp_path / "worktree"
        turn.workdir.mkdir()
        await self.open().take_turn(turn)
        assert (turn.workdir / "made").exists()

    async def test_a_flood_is_over_the_limit_and_the_next_turn_is_unharmed(self) -> None:
        agent = self.open()
        flood = await agent.take_turn(self.turn(self.say("🍐🍐🍐🍐 " * 100), max_output=1000))
        assert flood == OverLimit(Limit.OUTPUT, flood.usage)
        after = await agent.take_turn(self.turn(self.say("Calm"), max_output=1000))
        assert isinstance(after, Answer)
        assert after.text.startswith(self.expected("Calm"))

    async def test_a_working_folder_that_vanishes_fails_the_turn(self) -> None:
        agent = self.open()
        shutil.rmtree(self.workdir)
        outcome = await agent.take_turn(self.turn(self.say("Hello")))
        assert isinstance(outcome, Failure)
        assert str(self.workdir) in outcome.detail

    async def test_it_is_given_the_operators_instructions(self) -> None:
        await self.open(instructions="Answer in Welsh.").take_turn(self.turn(self.say("Helo")))
        assert "Answer in Welsh." in self.heard()

    async def test_text_is_shown_before_the_turn_ends(self) -> None:
        turn = self.turn(self.say_and_wait("Thinking aloud"))
        working = asyncio.create_task(self.open().take_turn(turn))
        await turn.until(lambda: self.expected("Thinking aloud") in turn.drafts)
        assert working.cancel()
        await asyncio.wait([working])

    async def test_cancelling_ends_the_agent_and_its_tools(self, orphans: Orphans) -> None:
        tools = f"{orphans.command('own-session')}; {orphans.command()}"
        working = asyncio.create_task(self.open().take_turn(self.turn(self.run(tools))))
        started = [await orphans.next(), await orphans.next()]
        working.cancel()
        await asyncio.wait([working])

        assert working.cancelled()
        assert not any(orphan.alive for orphan in started)

    async def test_a_kill_is_an_interruption_and_leaves_no_tool(self, orphans: Orphans) -> None:
        turn = self.turn(self.run(orphans.command()))
        working = asyncio.create_task(self.open().take_turn(turn))
        tool = await orphans.next()
        tool.leader().kill()
        assert isinstance(await working, Interruption)
        assert not tool.alive

    async def test_a_failure_says_why_without_a_secret(self) -> None:
        outcome = await self.open().take_turn(self.turn(self.fail(f"it broke at {CHAT_TOKEN}")))
        assert isinstance(outcome, Failure)
        assert "it broke at" in outcome.detail
        assert CHAT_TOKEN not in outcome.detail

    async def test_tools_get_what_git_needs_and_no_chat_token(self) -> None:
        needed = {"USER": "op", "SSH_AUTH_SOCK": "/nowhere", "SSL_CERT_DIR": "/nowhere"}
        needed["NO_PROXY"] = "127.0.0.1"
        os.environ.update(needed, UNRELATED="1", CONNECTOR_CHAT__ANY__TOKEN=CHAT_TOKEN)
        agent = self.open(env={"ADDED": "yes", "BY_MISTAKE": f"Bearer {CHAT_TOKEN}"})

        variables = await self._variables_of_a_tool(agent)

        wanted = {f"{name}={value}" for name, value in (needed | {"ADDED": "yes"}).items()}
        assert wanted <= set(variables.splitlines())
        assert "UNRELATED" not in variables
        assert CHAT_TOKEN not in variables

    async def test_a_persons_credentials_replace_the_shared_ones(self) -> None:
        agent = self.open(env={"OTHER_API_KEY": "dummy-shared", "TRACKER_TOKEN": "dummy-shared"})
        own = self.own_login() | {"TRACKER_TOKEN": "dummy-own"}
        variables = await self._variables_of_a_tool(agent, credentials=own)
        assert "TRACKER_TOKEN=dummy-own" in variables
        assert "dummy-shared" not in variables


class ConversationSuite(ProgramSuite):
    """For a program that also keeps transcripts, and asks before it runs a command."""

    async def until_saved(self, text: str) -> None:
        """Wait until the running program has written `text` to its transcript, if that lags."""

    async def test_a_conversation_goes_on_after_a_restart_and_nothing_is_said_twice(self) -> None:
        agent = self.open()
        first = await agent.take_turn(self.turn("The word is quince. " + self.say("Noted.")))
        assert isinstance(first, Answer)
        await agent.aclose()

        turn = self.turn(self.say("Still here."), first.transcript)
        second = await self.open().take_turn(turn)

        assert isinstance(second, Answer)
        assert second.text == self.expected("Still here.")
        assert not [draft for draft in turn.drafts if self.expected("Noted") in draft]
        assert "quince" in self.heard()

    async def test_a_first_turn_that_was_killed_can_be_resumed(self, orphans: Orphans) -> None:
        agent, turn = self.open(), self.turn("The word is quince. " + self.run(orphans.command()))
        working = asyncio.create_task(agent.take_turn(turn))
        tool = await orphans.next()
        await self.until_saved("quince")
        tool.leader().kill()
        await working

        resumed = await agent.take_turn(self.turn(self.say("Back."), turn.remembered))
        assert isinstance(resumed, Answer)
        assert "quince" in self.heard()

    async def test_an_unknown_transcript_is_lost(self) -> None:
        turn = self.turn(self.say("Hello"), Transcript("ses_unknown"))
        assert isinstance(await self.open().take_turn(turn), TranscriptLost)

    @pytest.mark.parametrize("granted", [True, False])
    async def test_a_command_is_shown_whole_and_runs_only_if_granted(self, granted: bool) -> None:
        turn = self.turn(self.run("touch 'a b'"), decisions=[Decision(granted)])
        await self.open().take_turn(turn)
        (question,) = turn.questions
        assert "touch 'a b'" in question.detail
        assert (self.workdir / "a b").exists() == granted

    async def test_cancelling_withdraws_an_open_question(self) -> None:
        turn = self.turn(self.run("touch made"), decisions=[])
        working = asyncio.create_task(self.open().take_turn(turn))
        await turn.until(lambda: turn.questions)
        working.cancel()
        await asyncio.wait([working])
        assert turn.withdrawn == turn.questions
        assert not (self.workdir / "made").exists()
