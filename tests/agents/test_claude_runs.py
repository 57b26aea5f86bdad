"""Whole runs: `connector run` and `connector say`, with the real Claude Code."""

import asyncio
import json

import psutil
import pytest

from connector.ledger.tables import accounts, local, requests
from connector.rules import wording
from connector.testing import Orphans
from tests.support.claude import KEY, bash, claude_table, signed_as, store_login, transcript_files
from tests.support.model import Model, Step, script
from tests.support.process import eventually

OWN_KEY = "dummy-key-of-ana"


class Team:
    """Ana and Ben, in one thread of the local chat."""

    def __init__(self, operator, model, workdir):
        self.operator = operator
        self.model = model
        self.workdir = workdir

    async def start(self, spend=None, **agent):
        self.operator.configure(
            allow=["local:ana", "local:ben"],
            agent=claude_table(self.model, workdir=self.workdir, **agent),
            spend=spend or {},
            people={"local:ana": {"env": {"ANTHROPIC_API_KEY": OWN_KEY}}},
        )
        return await self.operator.start()

    def post(self, text, by="ana", thread="t"):
        """What `connector say --no-wait` does, without the cost of another process."""
        with self.operator.ledger() as ledger, ledger.write() as tx:
            return str(local.say(tx, thread, by, text).id)

    async def answer(self, text, by="ana"):
        """The answer, or the reason why there is none."""
        message_id = self.post(text, by)

        def ending(ledger):
            with ledger.read() as tx:
                request = requests.by_message(tx, local.CHAT, local.CHANNEL, message_id)
            return request and (request.answer or request.reason)

        with self.operator.ledger() as ledger:
            return await eventually(lambda: ending(ledger))

    async def say(self, text):
        """Returns the `connector say`, which is still waiting."""
        return await self.operator.spawn("say", text, "--thread", "t", "--as", "ana")

    def heard(self):
        return self.model.calls[-1].said("user")


async def told(saying, words):
    """Wait until a `say` has passed on a remark or a question with these words."""
    return (await asyncio.wait_for(saying.stderr.readuntil(words.encode()), 60)).decode()


async def printed(saying):
    return (await asyncio.wait_for(saying.stdout.read(), 60)).decode().strip()


@pytest.fixture
async def team(operator, tmp_path):
    operator.env["TMPDIR"] = str(tmp_path)
    (tmp_path / "work").mkdir()
    async with Model() as model:
        yield Team(operator, model, tmp_path / "work")


@pytest.fixture
async def orphans():
    async with Orphans() as orphans:
        yield orphans


async def test_a_conversation_outlives_a_restart_and_then_its_own_transcript(team):
    run = await team.start()
    assert await team.answer("The word is quince. " + script("Noted.")) == "Noted."
    assert await run.stop() == 0

    await team.start()
    assert await team.answer(script("Still here.")) == "Still here."
    assert team.model.calls[-1].said("assistant") == "Noted."

    (transcript,) = transcript_files(team.operator.home)
    transcript.unlink()
    assert await team.answer(script("Afresh.")) == f"{wording.FRESH_TRANSCRIPT}\n\nAfresh."
    assert "quince" in team.heard()

    assert await team.answer(script("Onwards.")) == "Onwards."
    assert team.model.calls[-1].said("assistant") == "Afresh."


async def test_a_first_turn_that_saved_nothing_does_not_spoil_the_second(team):
    await team.start()
    team.workdir.rmdir()
    assert await team.answer("Hello") == "agent_failed"

    team.workdir.mkdir()
    assert await team.answer(script("Here now.")) == "Here now."


async def test_after_a_kill_the_old_agent_is_gone_before_the_turn_resumes(team, orphans):
    run = await team.start(allowed_tools=["Bash"])
    saying = await team.say(script(bash(orphans.command())))
    tool = await orphans.next()
    agent = tool.leader(below=run.pid)
    (janitor,) = set(psutil.Process(run.pid).children()) - {agent}
    janitor.kill()
    await run.kill(group=True)
    assert tool.alive

    team.model.override = Step("Finished after all.", hold="resumed")
    await team.start(allowed_tools=["Bash"])
    await team.model.holding("resumed")
    assert not tool.alive
    assert not agent.is_running() or agent.status() == psutil.STATUS_ZOMBIE
    assert "<call Bash>" in team.model.calls[-1].said("assistant")
    assert "was interrupted" in team.heard()

    team.model.release("resumed")
    assert await printed(saying) == "Finished after all."


async def test_an_expired_login_holds_the_request_until_it_is_renewed(team):
    store_login(team.operator.home / ".claude", "dummy-expired")
    team.model.override = Step("dummy-expired has expired", status=401)
    await team.start(key=None)
    saying = await team.say(script("Back again."))
    assert "dummy-expired" not in await told(saying, "carry on by myself")
    status = await team.operator.command("status")

    store_login(team.operator.home / ".claude", "dummy-renewed")
    team.model.override = None
    assert "login" in status.out
    assert await printed(saying) == "Back again."
    assert signed_as(team.model.calls[-1]) == {"dummy-renewed"}
    assert b"has to wait" not in await saying.stderr.read()


async def test_overlapping_turns_of_a_long_conversation_come_whole_and_in_order(team):
    texts = [f"Answer {number}: " + f"word{number} " * 200 + "end." for number in range(4)]
    await team.start()
    team.post(script(texts[0]))
    team.post(script(Step(texts[1], hold="mid-stream")))
    await team.model.holding("mid-stream")
    for text in texts[2:]:
        team.post(script(text), by="ben")
    await team.operator.states("answered", "running", "queued", "queued")
    assert len(team.model.calls) == 2

    team.model.release("mid-stream")
    await team.operator.states(*["answered"] * 4)
    assert [request.answer for request in team.operator.requests()] == texts
    assert team.model.calls[-1].said("assistant") == "\n".join(texts[:3])


async def test_only_the_asker_approves_and_always_covers_only_its_rule(team):
    commands = ["git init one", "git init one", "git init one && touch four"]
    await team.start()
    saying = await team.say(script(*map(bash, commands), "Done."))
    question = await told(saying, "YOUR-REPLY")
    assert "git init one" in question and "`always` allows this command" in question

    assert "Only ana can answer" in await team.answer("yes", by="ben")
    assert not list(team.workdir.iterdir())
    team.post("always")
    assert commands[2] in await told(saying, "YOUR-REPLY")
    team.post("no")

    assert await printed(saying) == "Done."
    assert {path.name for path in team.workdir.iterdir()} == {"one"}


async def test_stop_ends_the_tool_and_the_conversation_goes_on(team, orphans):
    await team.start(allowed_tools=["Bash"])
    saying = await team.say("The word is quince. " + script(bash(orphans.command("stubborn"))))
    tool = await orphans.next()
    team.post("stop")
    await tool.ended()
    assert (await printed(saying)).startswith("Stopped.")

    assert await team.answer(script("Ready.")) == "Ready."
    assert "quince" in team.heard()
    await team.operator.states("stopped", "answered", "answered")


async def test_a_1on1_changes_the_credentials_and_nothing_else(team):
    run = await team.start()
    await team.answer("1on1")
    await team.answer("word-0")
    assert await team.answer("a guest's words", by="ben") == "thread_locked"
    await run.stop()

    await team.start()
    await team.answer("word-1")
    assert "a guest's words" not in team.heard()
    await team.answer("1on1 off")
    await team.answer("word-2", by="ben")
    await team.answer("1on1")
    await team.answer("word-3")

    calls = team.model.calls
    assert [signed_as(call) for call in calls] == [{OWN_KEY}, {OWN_KEY}, {KEY}, {OWN_KEY}]
    assert [call.said("assistant").count("ok") for call in calls] == [0, 1, 2, 3]
    assert all(f"word-{number}" in team.heard() for number in range(4))
    assert len(transcript_files(team.operator.home)) == 1


async def test_a_correction_is_steered_in_and_survives_a_kill(team, orphans):
    def lines():
        return [request.to_json() for request in team.operator.requests()]

    run = await team.start(allowed_tools=["Bash"])
    team.post("Add a total. " + script(bash(orphans.command()), Step("Hm.", hold="for good")))
    tool = await orphans.next()
    saying = await team.operator.spawn("say", "--thread=t", "--steer", "call it net_total")
    await run.logged("steered")
    await eventually(lambda: "net_total" in transcript_files(team.operator.home)[0].read_text())
    tool.process.kill()
    await team.model.holding("for good")
    assert "net_total" in json.dumps(team.model.calls[-1].body)

    await run.kill(group=True)
    team.model.override = Step("Added net_total.")
    await team.start(allowed_tools=["Bash"])
    assert await printed(saying) == "Added net_total."
    assert [(each["state"], each["answered_with"]) for each in lines()] == [
        ("answered", None),
        ("answered", 1),
    ]
    assert len(team.model.calls) == 3


async def test_parallel_turns_pass_a_daily_cap_by_at_most_one_call_each(team, orphans):
    def spent():
        with team.operator.ledger() as ledger, ledger.read() as tx:
            return accounts.of_person_today(tx, "local:ana").cost

    one_call = 0.0008  # at Claude Code's price for the scripted model's tokens
    await team.start(spend={"per_day": 2.5 * one_call}, model="opus", allowed_tools=["Bash"])
    tools = []
    for thread in ("t", "u"):
        team.post(script(bash(orphans.command()), bash("sleep 600")), thread=thread)
        tools.append(await orphans.next())
    await eventually(lambda: spent() == pytest.approx(2 * one_call))

    tools[0].process.kill()
    await team.operator.states("over_limit", "running")
    tools[1].process.kill()
    await team.operator.states("over_limit", "over_limit")
    # The second turn's last call is cut off, or made, or never begun.
    assert 3 <= round(spent() / one_call) <= len(team.model.calls) <= 4
