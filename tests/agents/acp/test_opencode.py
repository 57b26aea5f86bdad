"""The real opencode. A start takes seconds, so one conversation does it all in three."""

import asyncio
import json

import pytest

from connector.rules.outcome import Interruption, Usage
from connector.rules.question import Decision
from tests.agents.acp import controls
from tests.support.acp import KEY, Opencode, key_of, write
from tests.support.model import Step, script

YES, NO = Decision(True), Decision(False)


async def started(orphans, working):
    """The tool's process. If the turn ends without it, fail with the turn's outcome."""
    tool = asyncio.create_task(orphans.next())
    await asyncio.wait([tool, working], return_when=asyncio.FIRST_COMPLETED)
    assert not working.done(), working.result()
    return tool.result()


@pytest.mark.parametrize("real", [Opencode], indirect=True)
async def test_a_conversation_through_a_cut_stream_steering_a_kill_a_1on1_and_a_stop(real, orphans):
    agent, model, opencode = real.open(), real.model, real.program

    # The turn's folder is open to it, our configuration is closed, and the rest is asked,
    # unless the operator denies it.
    denied = {"permission": {"bash": {"touch *": "deny"}}}
    write(real.home / ".config/opencode/opencode.json", json.dumps(denied))
    given, config = real.launcher.state_dir / "turn/given.txt", real.workdir / "config.toml"
    write(given, "medlar")
    write(config, "a chat's token")
    calls = [opencode.run("touch no"), opencode.read(given), opencode.read(config)]
    calls += [opencode.write(real.workdir / "no", "x")]
    turn = real.turn("The word is quince. " + script(*calls, "Refused."), decisions=[NO])
    answer = await agent.take_turn(turn)
    assert (answer.text, len(turn.questions)) == ("Refused.", 1)
    assert answer.usage == Usage(500, 100, pytest.approx(0.003))
    assert "medlar" in model.calls[-1].said("tool")
    assert "a chat's token" not in json.dumps(model.calls[-1].body)
    assert not (real.workdir / "no").exists()

    turn = real.turn(script(Step("Half", hold="cut", cut=True, then="Whole.")), answer.transcript)
    working = asyncio.create_task(agent.take_turn(turn))
    await turn.until(lambda: "Half" in turn.drafts)
    model.release("cut")
    answer = await working
    assert answer.text == "Whole."

    transcript = await controls.steer(real, agent, answer.transcript)

    command = orphans.command("own-session", "waited-for")
    turn = real.turn(script(opencode.run(command)), transcript, decisions=[YES])
    working = asyncio.create_task(agent.take_turn(turn))
    tool = await started(orphans, working)
    assert [question.detail for question in turn.questions] == [command]
    assert key_of(model.calls[-1]) == {KEY}
    tool.leader().kill()
    assert isinstance(await working, Interruption)
    assert not tool.alive

    own = {opencode.key_name: "dummy-key-of-ana"}
    turn = real.turn(turn.text, transcript, decisions=[YES], credentials=own)
    working = asyncio.create_task(agent.take_turn(turn))
    tool = await started(orphans, working)
    assert key_of(model.calls[-1]) == {"dummy-key-of-ana"}
    assert "quince" in model.calls[-1].said("user")
    assert not any(turn.drafts)
    working.cancel()
    await asyncio.wait([working])
    assert not tool.alive
