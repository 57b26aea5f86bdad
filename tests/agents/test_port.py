"""What every agent does alike. Each kind has a rig, which knows how to make it do a thing."""

import asyncio
import json
import os
import shlex
import shutil

import pytest

from connector.agents import open_agent
from connector.config.agent import AgentSettings
from connector.errors import UsageError
from connector.rules.outcome import (
    Answer,
    Failure,
    Interruption,
    Limit,
    OverLimit,
    Transcript,
    TranscriptLost,
)
from connector.rules.question import Decision
from tests.support.acp import ScriptedAcp
from tests.support.claude import bash, claude_table, in_bare_environment
from tests.support.model import Model, Step, script
from tests.support.orphans import Orphans
from tests.support.turn import FakeTurn, make_launcher

CHAT_TOKEN = "dummy-token-of-the-chat"


class Rig:
    def __init__(self, folder, model):
        self.model = model
        self.workdir = folder / "work"
        self.workdir.mkdir()
        self.launcher = make_launcher(folder, secrets=[CHAT_TOKEN])
        self.opened = []

    def open(self, env=None, **settings):
        table = self.table() | {"workdir": self.workdir} | settings
        table["env"] = table.get("env", {}) | (env or {})
        self.opened.append(open_agent(AgentSettings(**table), self.launcher))
        return self.opened[-1]

    def turn(self, text, transcript=None, **facts):
        facts.setdefault("decisions", [Decision(True)])
        return FakeTurn(
            text, self.launcher.state_dir / "turn", transcript, workdir=self.workdir, **facts
        )

    async def environment_of_a_tool(self, agent, **facts):
        await agent.take_turn(self.turn(self.run("env > variables"), **facts))
        return (self.workdir / "variables").read_text()


class Echo(Rig):
    def table(self):
        return {"kind": "echo"}

    def say(self, text):
        return text


class Command(Rig):
    def table(self):
        obey = 'prompt=$(cat); echo "$prompt" > prompt; eval "${prompt#*wrote:}"'
        return {"kind": "command", "command": ["sh", "-c", obey]}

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


class Claude(Rig):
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


class Acp(ScriptedAcp, Rig):
    pass


def over(*rigs):
    return pytest.mark.parametrize("rig", rigs, indirect=True, ids=lambda r: r.__name__.lower())


every_agent = over(Echo, Command, Claude, Acp)
every_program = over(Command, Claude, Acp)
every_conversation = over(Claude, Acp)


@pytest.fixture
async def rig(request, tmp_path):
    with in_bare_environment(tmp_path):
        async with Model() as model:
            rig = request.param(tmp_path, model)
            yield rig
            for agent in rig.opened:
                await agent.aclose()


@pytest.fixture
async def orphans():
    async with Orphans() as orphans:
        yield orphans


@every_agent
async def test_threads_side_by_side_get_whole_unmixed_answers(rig):
    agent = rig.open()
    texts = [f"**{word}** `é` 🍐\n\n- {word} again" for word in ("quince", "medlar")]
    turns = [rig.turn(rig.say(text), thread_id=number) for number, text in enumerate(texts)]
    answers = await asyncio.gather(*map(agent.take_turn, turns))

    for text, other, answer in zip(texts, ("medlar", "quince"), answers, strict=True):
        assert answer.text.count(text) == 1
        assert other not in answer.text
        assert (answer.transcript is not None) == agent.keeps_transcripts


@every_agent
async def test_a_flood_is_over_the_limit_and_the_next_turn_is_unharmed(rig):
    agent = rig.open()
    flood = await agent.take_turn(rig.turn(rig.say("🍐🍐🍐🍐 " * 100), max_output=1000))
    assert flood == OverLimit(Limit.OUTPUT, flood.usage)
    after = await agent.take_turn(rig.turn(rig.say("Calm"), max_output=1000))
    assert after.text.startswith("Calm")


@every_agent
async def test_a_sound_agent_passes_its_check_without_calling_the_model(rig):
    findings = await rig.open().check()
    assert findings and all(finding.ok for finding in findings)
    assert not rig.model.calls


@every_agent
async def test_a_missing_working_folder_is_named_at_the_start(rig):
    with pytest.raises(UsageError, match=r"nowhere.*agent\.workdir"):
        rig.open(workdir=rig.workdir / "nowhere")


@every_program
async def test_a_working_folder_that_vanishes_later_fails_the_turn(rig):
    agent = rig.open()
    shutil.rmtree(rig.workdir)
    outcome = await agent.take_turn(rig.turn(rig.say("Hello")))
    assert isinstance(outcome, Failure)
    assert str(rig.workdir) in outcome.detail


@every_program
async def test_it_is_given_the_operators_instructions(rig):
    await rig.open(instructions="Answer in Welsh.").take_turn(rig.turn(rig.say("Helo")))
    assert "Answer in Welsh." in rig.heard()


@every_program
async def test_text_is_shown_before_the_turn_ends(rig):
    turn = rig.turn(rig.say_and_wait("Thinking aloud"))
    working = asyncio.create_task(rig.open().take_turn(turn))
    await turn.until(lambda: "Thinking aloud" in turn.drafts)
    assert working.cancel()
    await asyncio.wait([working])


@every_program
async def test_cancelling_ends_the_agent_and_its_tools(rig, orphans):
    tools = f"{orphans.command('own-session')}; {orphans.command()}"
    working = asyncio.create_task(rig.open().take_turn(rig.turn(rig.run(tools))))
    started = [await orphans.next(), await orphans.next()]
    working.cancel()
    await asyncio.wait([working])

    assert working.cancelled()
    assert not any(orphan.alive for orphan in started)


@every_program
async def test_a_kill_from_outside_is_an_interruption_and_leaves_no_tool(rig, orphans):
    working = asyncio.create_task(rig.open().take_turn(rig.turn(rig.run(orphans.command()))))
    tool = await orphans.next()
    tool.leader().kill()
    assert isinstance(await working, Interruption)
    assert not tool.alive


@every_program
async def test_a_failure_says_why_without_a_secret(rig):
    outcome = await rig.open().take_turn(rig.turn(rig.fail(f"it broke at {CHAT_TOKEN}")))
    assert isinstance(outcome, Failure)
    assert "it broke at" in outcome.detail
    assert CHAT_TOKEN not in outcome.detail


@every_program
async def test_tools_get_what_git_needs_and_no_chat_token(rig):
    needed = {"USER": "op", "SSH_AUTH_SOCK": "/nowhere", "SSL_CERT_DIR": "/nowhere"}
    needed |= {"HTTPS_PROXY": rig.model.url, "NO_PROXY": "127.0.0.1"}
    os.environ.update(needed, UNRELATED="1", CONNECTOR_CHAT__SLACK__BOT_TOKEN=CHAT_TOKEN)
    agent = rig.open(env={"ADDED": "yes", "BY_MISTAKE": f"Bearer {CHAT_TOKEN}"})

    variables = await rig.environment_of_a_tool(agent)

    lines = variables.splitlines()
    assert all(f"{name}={value}" in lines for name, value in (needed | {"ADDED": "yes"}).items())
    assert "UNRELATED" not in variables
    assert CHAT_TOKEN not in variables


@over(Command, Claude)  # an ACP program needs a profile for this
async def test_a_persons_credentials_replace_the_shared_ones(rig):
    agent = rig.open(env={"OPENAI_API_KEY": "dummy-shared", "TRACKER_TOKEN": "dummy-shared"})
    own = {"ANTHROPIC_API_KEY": "dummy-own", "TRACKER_TOKEN": "dummy-own"}
    variables = await rig.environment_of_a_tool(agent, credentials=own)
    assert "TRACKER_TOKEN=dummy-own" in variables
    assert "dummy-shared" not in variables


@every_conversation
async def test_a_conversation_goes_on_after_a_restart_and_nothing_is_said_twice(rig):
    agent, turn = rig.open(), rig.turn("The word is quince. " + rig.say("Noted."))
    first = await agent.take_turn(turn)
    assert turn.remembered.id == first.transcript.id
    await agent.aclose()

    turn = rig.turn(rig.say("Still here."), first.transcript)
    second = await rig.open().take_turn(turn)

    assert second.text == "Still here."
    assert not [draft for draft in turn.drafts if "Noted" in draft]
    assert "quince" in rig.heard()


@every_conversation
async def test_a_first_turn_that_was_killed_can_be_resumed(rig, orphans):
    agent, turn = rig.open(), rig.turn("The word is quince. " + rig.run(orphans.command()))
    working = asyncio.create_task(agent.take_turn(turn))
    (await orphans.next()).leader().kill()
    await working

    assert isinstance(await agent.take_turn(rig.turn(rig.say("Back."), turn.remembered)), Answer)
    assert "quince" in rig.heard()


@every_conversation
async def test_an_unknown_transcript_is_lost_and_costs_nothing(rig):
    outcome = await rig.open().take_turn(rig.turn(rig.say("Hello"), Transcript("ses_unknown")))
    assert isinstance(outcome, TranscriptLost)
    assert not rig.model.calls


@every_conversation
@pytest.mark.parametrize("granted", [True, False])
async def test_a_command_is_shown_to_the_letter_and_runs_only_if_granted(rig, granted):
    turn = rig.turn(rig.run("touch 'a b'"), decisions=[Decision(granted)])
    await rig.open().take_turn(turn)
    (question,) = turn.questions
    assert "touch 'a b'" in question.detail
    assert (rig.workdir / "a b").exists() == granted


@every_conversation
async def test_cancelling_withdraws_an_open_question(rig):
    turn = rig.turn(rig.run("touch made"), decisions=[])
    working = asyncio.create_task(rig.open().take_turn(turn))
    await turn.until(lambda: turn.questions)
    working.cancel()
    await asyncio.wait([working])
    assert turn.withdrawn == turn.questions
    assert not (rig.workdir / "made").exists()
