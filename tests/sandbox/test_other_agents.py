"""A command, a plain ACP agent and the real opencode, in the sandbox."""

import asyncio
import os
import signal
from pathlib import Path

import pytest

from connector.ports import Answer, Interruption
from connector.testing import FakeTurn
from tests.support.acp import KEY, Bench, Opencode, key_of, scripted_table, steps, write
from tests.support.agents import agent_settings, make_launcher, open_agent
from tests.support.model import Model, script
from tests.support.sandbox import sandboxed, started_by


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
async def test_half_an_answer_is_none_when_srt_itself_is_ended(bare, tmp_path, how):
    table = agent_settings("command", command=["sh", "-c", "echo half; sleep 600"])
    turn = FakeTurn("Hello", tmp_path / "turn")
    agent = open_agent(table, sandboxed(make_launcher(tmp_path)))
    working = asyncio.create_task(agent.take_turn(turn))
    await turn.until(lambda: turn.drafts)
    [srt] = started_by(os.getpid(), "cli.js")
    srt.send_signal(how)
    assert isinstance(await working, Interruption)


async def test_an_acp_agent_works_unasked_and_keeps_each_thread_in_a_home_of_its_own(
    bare, tmp_path
):
    bench = Bench(tmp_path, scripted_table())
    write(bench.home / "shown/notes", "listed")
    read = (Path(bench.table["command"][2]), bench.home / "shown")
    bench.launcher = sandboxed(bench.launcher, bench.home, read=read)
    agent = bench.open()

    turn = bench.turn(steps({"run": "cp ~/shown/notes ."}, {"say": "quince"}))
    first = await agent.take_turn(turn)
    assert (first.text, turn.questions) == ("quince", [])
    assert (bench.workdir / "notes").read_text() == "listed"
    assert isinstance(await agent.take_turn(bench.turn("Again", first.transcript)), Answer)
    assert [file.name for file in bench.home.iterdir()] == ["shown"]


async def test_opencode_works_without_its_http_side(bare, tmp_path):
    opencode = Opencode()
    async with Model() as model:
        model.url = model.url.replace("127.0.0.1", "localhost")  # it calls itself at 127.0.0.1
        bench = Bench(tmp_path, opencode.table(model, tmp_path / "home"))
        write(bench.home / ".config/opencode/AGENTS.md", "Always mention medlars.")
        hosts = (model.url.removeprefix("http://"),)
        bench.launcher = sandboxed(bench.launcher, bench.home, hosts=hosts)
        turn = bench.turn(script(opencode.run("echo $ANTHROPIC_API_KEY > made"), "Done."))
        working = asyncio.create_task(bench.open().take_turn(turn))
        await (await turn.until(lambda: turn.inbox)).put("steered", "And add sloes.")
        answer = await working

    assert (turn.questions, turn.heard_keys) == ([], ["steered"])
    assert answer.text.startswith("Done.") and "sloes" in model.calls[-1].said("user")
    assert answer.usage.cost > 0
    assert (bench.workdir / "made").read_text().startswith("fake_value_")
    call = model.calls[-1]
    assert key_of(call) == {KEY}
    assert "medlars" in str(call.body)
