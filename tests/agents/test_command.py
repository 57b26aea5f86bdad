import asyncio
import json

import psutil
import pytest

from connector.errors import UsageError
from connector.rules.outcome import Answer, Failure, Limit, OverLimit
from connector.testing import FakeTurn, Orphans
from tests.support.agents import agent_settings, make_launcher, open_agent


def agent_for(folder, *command, **settings):
    settings = agent_settings(kind="command", command=command, workdir=folder, **settings)
    return open_agent(settings, make_launcher(folder))


async def run(folder, script, text="Hello", **facts):
    return await agent_for(folder, "sh", "-c", script).take_turn(FakeTurn(text, folder, **facts))


async def test_a_large_prompt_arrives_whole_with_the_requests_text_last(tmp_path):
    text = "$(touch made) é " * 50_000 + "end"
    assert await run(tmp_path, "cat", text) == Answer(f"Ana wrote:\n{text}")


async def test_it_need_not_read_the_prompt(tmp_path):
    assert await run(tmp_path, "echo Hi", "x" * 1_000_000) == Answer("Hi")


async def test_its_variables_give_the_request_without_text_and_the_out_folder(tmp_path):
    outcome = await run(tmp_path, 'echo "$CONNECTOR_OUTBOX"; echo "$CONNECTOR_REQUEST"')
    outbox, request = outcome.text.splitlines()
    assert outbox == str(tmp_path / "out")
    assert json.loads(request) == {"type": "request", "id": 17, "sender": "ana", "attempt": 1}


async def test_a_non_zero_exit_is_a_failure_whatever_was_printed(tmp_path):
    outcome = await run(tmp_path, "echo Half; echo 'no disk' >&2; exit 3")
    assert outcome == Failure("the agent exited with code 3: no disk")


async def test_bytes_that_are_not_text_do_not_lose_the_answer(tmp_path):
    assert await run(tmp_path, r"printf '\357\273\277a\377b'") == Answer("a\ufffdb")


async def test_a_flood_of_errors_does_not_block_it(tmp_path):
    assert await run(tmp_path, "head -c 5000000 /dev/zero >&2; echo Hi") == Answer("Hi")


async def test_the_limit_is_on_bytes_and_ends_an_endless_answer(tmp_path):
    assert await run(tmp_path, "printf éé", max_output=4) == Answer("éé")
    assert await run(tmp_path, "printf éé", max_output=3) == OverLimit(Limit.OUTPUT)
    assert await run(tmp_path, "yes", max_output=100_000) == OverLimit(Limit.OUTPUT)


async def test_a_background_child_that_holds_the_pipe_is_ended_not_waited_for(tmp_path):
    async with Orphans() as orphans:
        script = f"echo Hi; {orphans.command('own-session')}; {orphans.command()}; true"
        working = asyncio.create_task(run(tmp_path, script))
        started = [await orphans.next(), await orphans.next()]
        (foreground,) = (orphan for orphan in started if orphan.process.ppid() in children())
        foreground.process.terminate()
        assert await working == Answer("Hi")
        assert not any(orphan.alive for orphan in started)


def children():
    return {child.pid for child in psutil.Process().children()}


async def test_a_program_is_found_from_the_working_folder_or_on_the_agents_path(tmp_path):
    (tmp_path / "mine").write_text("#!/bin/sh\necho Hi")
    (tmp_path / "mine").chmod(0o700)
    on_path = agent_for(tmp_path, "mine", env={"PATH": str(tmp_path)})
    for agent in (agent_for(tmp_path, "./mine"), on_path):
        assert await agent.take_turn(FakeTurn("Hello", tmp_path)) == Answer("Hi")


def test_a_missing_working_folder_is_named_at_the_start(tmp_path):
    settings = agent_settings("command", command=["sh"], workdir=tmp_path / "nowhere")
    with pytest.raises(UsageError, match=r"nowhere.*agent\.workdir"):
        open_agent(settings, make_launcher(tmp_path))


def test_a_missing_program_is_named_with_the_fix(tmp_path):
    with pytest.raises(UsageError, match=r"no-such-agent.*agent\.env"):
        agent_for(tmp_path, "no-such-agent")


async def test_arguments_arrive_as_they_were_written(tmp_path):
    agent = agent_for(tmp_path, "printf", "[%s]", " ", "$HOME")
    assert await agent.take_turn(FakeTurn("Hello", tmp_path)) == Answer("[ ][$HOME]")


def test_a_shell_string_is_refused_with_an_example():
    with pytest.raises(ValueError, match=r"must be a list, such as"):
        agent_settings(kind="command", command="my-agent --quiet")
