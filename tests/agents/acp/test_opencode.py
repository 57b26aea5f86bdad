"""The real opencode. A start takes seconds, so one conversation does it all in three."""

import asyncio
import json

import pytest

from connector.rules.outcome import Held, HoldCause, Interruption, Usage
from connector.rules.question import Decision
from tests.support.acp import KEY, Opencode, key_of, write
from tests.support.model import Step, script

YES, NO = Decision(True), Decision(False)


@pytest.mark.parametrize("real", [Opencode], indirect=True)
async def test_s19_s28_a_conversation_through_a_kill_a_1on1_a_stop_and_a_limit(real, strays):
    agent, model, opencode = real.open(), real.model, real.program

    text = script(opencode.run("touch made", "Looking."), "Done.")
    turn = real.turn(f"The word is quince. {text}", decisions=[YES])
    answer = await agent.take_turn(turn)
    assert answer.text == "Looking.\n\nDone."
    assert answer.usage == Usage(200, 40, pytest.approx(0.0012))
    assert [(q.detail, q.rule) for q in turn.questions] == [("touch made", "run touch made")]
    assert (real.workdir / "made").exists()

    # Its own folder is open to it, our configuration is closed, and the rest is asked.
    write(turn.folder / "given.txt", "medlar")
    write(real.workdir / "config.toml", "a chat's token")
    files = [turn.folder / "given.txt", real.workdir / "config.toml"]
    text = script(*map(opencode.read, files), opencode.write(real.workdir / "no", "x"), "Refused.")
    turn = real.turn(text, answer.transcript, decisions=[NO])
    answer = await agent.take_turn(turn)
    assert (answer.text, len(turn.questions)) == ("Refused.", 1)
    assert "medlar" in model.calls[-1].said("tool")
    assert "a chat's token" not in json.dumps(model.calls[-1].body)
    assert not (real.workdir / "no").exists()

    turn = real.turn(script(Step("Half", hold="cut", cut=True, then="Whole.")), answer.transcript)
    working = asyncio.create_task(agent.take_turn(turn))
    await turn.until(lambda: "Half" in turn.drafts)
    model.release("cut")
    assert (answer := await working).text == "Whole."

    def with_a_tool(**facts):
        text = script(opencode.run(strays.command("own-session", "waited-for")))
        turn = real.turn(text, answer.transcript, decisions=[YES], **facts)
        return turn, asyncio.create_task(agent.take_turn(turn))

    _, working = with_a_tool()
    (tool := await strays.next()).leader().kill()
    assert isinstance(await working, Interruption)
    assert not tool.alive

    turn, working = with_a_tool(credentials={opencode.key_name: "dummy-key-of-ana"})
    tool = await strays.next()
    assert key_of(model.calls[-1]) == {"dummy-key-of-ana"}
    assert "quince" in model.calls[-1].said("user")
    assert not any(turn.drafts)
    working.cancel()
    await asyncio.wait([working])
    assert not tool.alive

    model.override = Step(status=429, headers={"retry-after": "3600"})
    held = await agent.take_turn(real.turn("Again", answer.transcript))
    assert held == Held(HoldCause.USAGE_LIMIT, held.resets_at)
    assert held.resets_at is not None
    assert key_of(model.calls[-1]) == {KEY}
    assert "quince" in model.calls[-1].said("user")
