"""Steering, the commands about the agent, and the answer, with the real Claude Code."""

import asyncio
import json
import re

import pytest

from connector.ports import Control, Decision, Errand, Question, Todo, Usage
from tests.support.claude import bash
from tests.support.model import Step, script

KEYS = [f"00000000-0000-4000-8000-00000000000{n}" for n in range(3)]


def sent(claude):
    return json.dumps(claude.model.calls[-1].body)


def todo(text, status):
    item = {"content": "Add it", "activeForm": "Adding it", "status": status}
    return Step(text, tool="TodoWrite", input={"todos": [item]})


async def test_a_turn_is_steered_metered_and_answered_without_its_lead_ins(claude):
    earlier = await claude.ask("Hello")
    looking = Step("Let me look.", tool="Bash", input={"command": "ls"}, hold="looking")
    steps = todo("First a list.", "in_progress"), looking, todo("I added it.", "completed")
    turn = claude.turn(script(*steps, Step("Done.", hold="done")), earlier.transcript)
    working = asyncio.create_task(claude.take(turn))

    await claude.model.holding("looking")
    await turn.until(lambda: turn.usage)
    assert turn.usage.cost == pytest.approx(earlier.usage.cost)  # of one call, and this turn's
    assert turn.todos == (Todo("Add it", "in_progress"),)
    await turn.inbox.put(KEYS[0], "call it net_total")
    await turn.inbox.put(KEYS[1], "deleted words")
    assert await turn.inbox.take_back(KEYS[1])
    claude.model.release("looking")

    await claude.model.holding("done")
    assert "net_total" in json.dumps(claude.model.calls[-2].body)
    assert not await turn.inbox.take_back(KEYS[0])
    await turn.inbox.put(KEYS[2], "too late")
    claude.model.release("done")
    answer = await working

    assert (turn.heard_keys, len(claude.model.calls)) == ([KEYS[0]], 5)
    assert "deleted words" not in sent(claude)
    assert answer.text == "I added it.\n\nDone."
    assert "Let me look." in turn.drafts[-1]
    assert answer.usage == turn.usage == Usage(400, 80, pytest.approx(4 * earlier.usage.cost))
    assert 0 < answer.context.used < answer.context.size


async def test_models_are_listed_a_projects_command_runs_and_the_transcript_is_compacted(claude):
    def errand(*facts, transcript=None):
        return claude.turn("", transcript, errand=Errand(*facts))

    await claude.take(listing := errand(Control.MODEL))
    assert {"default", "haiku"} <= {*listing.models}
    refused = await claude.take(errand(Control.COMMANDS, "config", "model=haiku"))
    assert "no command" in refused.notice
    assert not (claude.model.calls or listing.remembered)

    (claude.workdir / ".claude/commands").mkdir(parents=True)
    (claude.workdir / ".claude/commands/triage.md").write_text("Triage bug $ARGUMENTS, quince.")
    ran = await claude.take(errand(Control.COMMANDS, "triage", "7"))
    assert "Triage bug 7, quince." in sent(claude)

    compacted = await claude.take(errand(Control.COMPACT, transcript=ran.transcript))
    assert (compacted.text, compacted.transcript) == ("", ran.transcript)
    assert compacted.usage.cost > 0 and compacted.context is None
    await claude.ask("Go on", compacted.transcript)
    assert "summary" in sent(claude) and "Triage bug 7, quince." not in sent(claude)


async def test_nothing_lets_it_write_until_its_plan_is_approved(claude):
    def write(file, content="x"):
        return Step(tool="Write", input={"file_path": str(file), "content": content})

    claude.write_settings(
        claude.home, {"permissions": {"allow": ["Bash(mkdir *)"]}, "disableAllHooks": True}
    )
    lenient = {"allowed_tools": ["Bash(touch *)", "Write"], "permission_mode": "acceptEdits"}
    first = await claude.take(claude.turn("Hello", planning=True), **lenient)
    plan_file = re.search(r"/[\w/.-]+/plans/[\w-]+\.md", sent(claude))[0]
    present = Step(tool="ExitPlanMode")
    steps = [bash("touch early"), write(claude.workdir / "early"), write(plan_file, "# Plan")]
    steps += [present, bash("mkdir refused"), present]
    steps += [bash("touch late"), write(claude.workdir / "later")]
    decisions = [Decision(False, why="Ana wants tests."), Decision(True)]
    turn = claude.turn(script(*steps), first.transcript, planning=True, decisions=decisions)

    await claude.take(turn, **lenient)

    assert {file.name for file in claude.workdir.iterdir()} == {"late", "later"}
    assert turn.questions == [Question.about_plan("# Plan")] * 2
    assert "Ana wants tests." in sent(claude)
    assert {"Grep", "Glob"} <= {tool["name"] for tool in claude.model.calls[0].body["tools"]}


async def test_after_plan_off_a_resumed_transcript_leaves_plan_mode(claude):
    planned = await claude.take(claude.turn("Hello", planning=True))
    write = Step(tool="Write", input={"file_path": str(claude.workdir / "a"), "content": "x"})
    turn = claude.turn(script(write), planned.transcript, options={"plan": "off"})
    turn.decisions = [Decision(False)]
    await claude.take(turn, allowed_tools=["Write"])
    assert (claude.workdir / "a").exists() and not turn.questions
