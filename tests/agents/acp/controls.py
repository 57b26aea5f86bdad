"""One conversation that takes a real opencode or Codex through steering and the commands."""

import asyncio
import json

from connector.ports import Control, Decision, Errand, Question
from tests.support.model import Step, script

YES = Decision(True)


def sent(real, call=-1):
    return json.dumps(real.model.calls[call].body)


async def steer(real, agent, transcript=None):
    model = real.model
    looking = Step(**vars(real.program.run("mkdir seen", "Let me look.")) | {"hold": "looking"})
    turn = real.turn(script(looking, Step("Done.", hold="done")), transcript)
    asked, answered = asyncio.Event(), asyncio.Event()

    async def ask(_):
        asked.set()
        await answered.wait()
        return YES

    turn.ask = ask
    working = asyncio.create_task(agent.take_turn(turn))
    await model.holding("looking")
    await turn.inbox.put("early", "call it net_total")
    await turn.inbox.put("deleted", "deleted words")
    assert await turn.inbox.take_back("deleted")
    model.release("looking")
    await asyncio.wait_for(asked.wait(), 60)
    await turn.inbox.put("meanwhile", "and in euros")
    answered.set()

    await model.holding("done")
    await turn.inbox.put("late", "too late")
    calls = len(model.calls)
    model.release("done")
    answer = await working

    assert (turn.heard_keys, len(model.calls)) == (["early", "meanwhile"], calls)
    counts = [sent(real).count(each) for each in ("net_total", "in euros", "deleted words")]
    assert counts == [1, 1, 0]
    assert (answer.text, "Let me look." in turn.drafts[-1]) == ("Done.", True)
    assert (answer.usage.input_tokens, answer.context.used) in ((200, 100), (200, 120))
    return answer.transcript


async def steer_before_a_refusal(real, agent, transcript=None):
    looking = Step(**vars(real.program.run("touch no", "First.")) | {"hold": "refusing"})
    turn = real.turn(script(looking, "Refused."), transcript, decisions=[Decision(False)])
    working = asyncio.create_task(agent.take_turn(turn))
    await real.model.holding("refusing")
    await turn.inbox.put("early", "use pnpm")
    real.model.release("refusing")
    answer = await working
    assert (turn.heard_keys, sent(real).count("use pnpm")) == (["early"], 1)
    return answer.transcript


async def plan(real, agent, transcript=None):
    """`agent` must be allowed to run commands and to edit."""
    program, made = real.program, real.workdir / "planned"
    made.mkdir()
    steps = [program.run(f"touch {made}/early"), program.write(made / "also", "x")]
    steps += ["# Plan\n\nOne.", "# Plan\n\nTwo.", program.write(made / "late", "x"), "Done."]
    decisions = [Decision(False, words="add tests"), YES]
    turn = real.turn(script(*steps), transcript, planning=True, decisions=decisions)
    answer = await agent.take_turn(turn)

    assert turn.questions == [Question.about_plan(f"# Plan\n\n{n}.") for n in ("One", "Two")]
    assert (answer.text, [file.name for file in made.iterdir()]) == ("Done.", ["late"])
    assert "add tests" in sent(real)
    return answer.transcript


async def run_command_and_compact(real, agent, transcript=None):
    real.program.add_command(real.workdir, "triage", "Triage the bug, sloe.")
    errand = Errand(Control.COMMANDS, "triage", "number-7")
    ran = await agent.take_turn(real.turn("", transcript, errand=errand))
    assert "Triage the bug, sloe." in sent(real) and "number-7" in sent(real)

    compacted = await agent.take_turn(real.turn("", ran.transcript, errand=Errand(Control.COMPACT)))
    assert (compacted.text, compacted.transcript.id) == ("", ran.transcript.id)
    return compacted.transcript
