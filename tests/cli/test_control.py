"""`reload`, `stop`, `restart` and `schedule run`, given to real processes."""

import asyncio
import os
import signal
import socket

import httpx
import pytest

from connector.ledger.tables import local, notes
from connector.supervisor.records import supervisor_of
from tests.support.process import eventually


def saying(word, **more):
    """An agent that answers `word`. To "wait", it does so only once the file `go` exists."""
    script = f"if grep -q 'wait for it'; then until [ -e go ]; do sleep .02; done; fi; echo {word}"
    return {"kind": "command", "command": ["sh", "-c", script], **more}


async def ask(operator, text, *flags):
    await operator.command("say", text, "--no-wait", *flags)


def answers(operator):
    return [request.answer for request in operator.requests()]


def read(operator, query):
    with operator.ledger() as ledger:
        return ledger.run_read(query)


def local_messages(operator):
    return [message.text for message in read(operator, lambda tx: local.after(tx, 0, 100))]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


async def test_reload_applies_all_but_the_locations_and_lets_running_turns_finish(operator):
    operator.configure(agent=saying("old", concurrency=1))
    run = await operator.start()
    await ask(operator, "wait for it")
    await ask(operator, "behind it")
    await operator.states("running", "queued")

    port = free_port()
    operator.configure(
        agent=saying('new "$MY_KEY"', concurrency=2, env={"MY_KEY": "added-by-the-reload"}),
        schedule=[{"name": "digest", "cron": "@yearly", "channel": "local", "prompt": "sum up"}],
        limits={"output": "50b"},
        console={"port": port},
        log_json=True,
    )
    reloaded = await operator.command("reload")

    assert "Applied the changes to agent, console, limits, schedule." in reloaded.out
    assert "Changes to log_json take a restart." in reloaded.out
    await operator.states("running", "answered")
    assert "request 3" in (await operator.command("schedule", "run", "digest")).out
    (operator.home / "go").touch()
    await operator.states("answered", "answered", "answered")
    assert [answer.split()[0] for answer in answers(operator)] == ["old", "new", "new"]
    await eventually(lambda: "new [secret]" in local_messages(operator))
    assert "added-by-the" not in run.log
    async with httpx.AsyncClient(trust_env=False) as http:
        assert (await http.get(f"http://127.0.0.1:{port}/healthz")).is_success
    unknown = await operator.command("schedule", "run", "digets")
    assert (unknown.code, "It has digest." in unknown.err) == (2, True)


async def test_a_reload_or_restart_that_could_not_start_changes_nothing(operator):
    operator.configure(allow=["ana"], agent=saying("old"))
    await operator.start()

    for broken, told in (
        ({"agent": saying("new", workdir="nowhere")}, "does not exist"),
        ({"agent": saying("new"), "sandbox": {"enabled": True, "program": "no-srt"}}, "sandbox"),
    ):
        operator.configure(allow=["ben"], **broken)
        refused = await operator.command("reload")
        assert (refused.code, told in refused.err, "stay in force" in refused.err) == (2, 1, 1)
    refused = await operator.command("restart")

    assert (refused.code, "goes on as it was" in refused.err) == (2, True)
    assert (await operator.command("say", "hello")).out == "old\n"


async def test_reload_opens_a_chat_anew_and_moves_waiting_requests_to_the_new_agent(operator):
    operator.configure(agent={"kind": "attached"})
    await operator.start()
    await ask(operator, "anyone?")
    await operator.states("queued")

    operator.configure(agent=saying("here"), chat={"local": {"follow_ups": False}})

    assert "agent, chat.local." in (await operator.command("reload")).out
    assert (await operator.command("say", "and now?")).out == "here\n"
    await operator.states("answered", "answered")


@pytest.mark.parametrize("command", ["run", "supervise"])
async def test_restart_and_stop_let_a_working_turn_finish_and_start_no_other(operator, command):
    operator.configure(allow=["nobody"], agent=saying("done"))
    run = await operator.start("--allow", "ana", command=command)
    await ask(operator, "wait for it")
    await operator.states("running")

    restarting = asyncio.create_task(operator.command("restart"))
    await eventually(lambda: read(operator, notes.is_stopping))
    await ask(operator, "meanwhile")
    await operator.states("running", "queued")
    (operator.home / "go").touch()
    restarted = await restarting

    assert (restarted.out, "Waiting for 1 turn" in restarted.err) == ("Restarted.\n", True)
    await operator.states("answered", "answered")  # so the run has kept its --allow
    assert [(each.attempt, each.run_id) for each in operator.requests()] == [(1, 1), (1, 2)]

    (operator.home / "go").unlink()
    await ask(operator, "wait for it")
    await operator.states("answered", "answered", "running")
    assert (await operator.command("stop", "--now")).out == "Stopped.\n"

    assert supervisor_of(operator.state_dir) is None
    assert await run.ended() == 0
    assert "run died" not in run.log
    assert (await operator.command("stop")).code == 3


async def test_say_waits_for_a_standby_which_starts_with_todays_settings(operator):
    operator.configure(agent=saying("old"))
    run = await operator.start()
    standby = await operator.start("--standby", ready="standing by")
    await eventually(lambda: read(operator, notes.has_standby))
    operator.configure(agent=saying("new"))
    os.kill(standby.pid, signal.SIGSTOP)
    await run.kill()

    saying_it = asyncio.create_task(operator.command("say", "hello"))
    await eventually(lambda: local_messages(operator))
    os.kill(standby.pid, signal.SIGCONT)

    assert (await saying_it).out == "new\n"


async def test_allow_and_disallow_work_whether_or_not_it_runs(operator):
    operator.configure(allow=["ana"])
    assert (await operator.command("allow", "ben")).out == "local:ben may now ask.\n"
    await operator.start()

    refused = await operator.command("say", "hello", "--as", "cy")
    assert "`connector allow local:cy`" in refused.out
    await operator.command("allow", "local:cy")
    await operator.command("disallow", "ben")
    for name in ("ana", "ben", "cy"):
        await ask(operator, "hello", "--as", name)

    await operator.states("not_allowed", "answered", "not_allowed", "answered")
    assert "local:cy, by the operator" in (await operator.command("status")).out
    listed = await operator.command("disallow", "ana")
    assert (listed.code, str(operator.config) in listed.err) == (2, True)
