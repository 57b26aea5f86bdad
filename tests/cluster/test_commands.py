"""The real commands, each host with a configuration and a state folder of its own."""

import asyncio
import os
import re
import signal
from contextlib import AsyncExitStack, aclosing

import psutil
import pytest

from connector.app.lifetime import Stop
from connector.app.worker import work
from connector.clock import Clock
from connector.config import loading
from connector.config.sources import Sources
from connector.errors import UsageError
from connector.ledger.tables import local, runs
from connector.rules.policy import Policy
from connector.rules.wording import DRAFT_SUPERSEDED, MOVED
from connector.system.pulse import read_pulse
from tests.support.process import QuickOperator, eventually

WORKING, STANDING_BY = "connector: working", "connector: standing by"

# Leaves its pid, and answers with its host's name once the test has made the file `go`.
SCRIPT = 'echo $$ > pid; until [ -e go ]; do sleep 0.05; done; echo "by $0"'


@pytest.fixture
async def host(postgres_url, tmp_path):
    async with AsyncExitStack() as made:

        def make(name, **settings):
            machine = QuickOperator(tmp_path / name)
            made.push_async_exit(aclosing(machine))
            usual = {
                "database": postgres_url,
                "cluster": {"host": name, "lease": "2s", "lost_after": "2s"},
                "agent": {"kind": "command", "command": ["sh", "-c", SCRIPT, name]},
            }
            machine.configure(**usual | settings)
            return machine

        yield make


def say(machine, text):
    with machine.ledger() as ledger, ledger.write() as tx:
        local.say(tx, local.new_thread(), "ana", text)


def answers(machine):
    with machine.ledger() as ledger, ledger.read() as tx:
        posted = [message.text for message in local.after(tx, 0, 100) if message.key]
    return [text for text in posted if "Working" not in text and text != DRAFT_SUPERSEDED]


async def agent_on(machine):
    file = machine.home / "pid"
    return psutil.Process(int(await eventually(lambda: file.exists() and file.read_text())))


async def test_a_paused_workers_turn_goes_elsewhere_and_sigterm_lets_that_finish(host):
    hub, a, b = host("hub", allow=["ana"]), host("a"), host("b")
    _, first = await asyncio.gather(hub.start(), a.start(command="worker", ready=WORKING))
    say(b, "hello")
    outdated = await agent_on(a)
    second, status = await asyncio.gather(
        b.start(command="worker", ready=WORKING), hub.command("status")
    )
    assert f"a-{first.pid}-" in status.out
    assert "1 of 4 running" in status.out

    os.kill(first.pid, signal.SIGSTOP)
    await agent_on(b)
    os.kill(first.pid, signal.SIGCONT)
    await eventually(lambda: not outdated.is_running())

    os.kill(second.pid, signal.SIGTERM)
    await second.logged("connector: stopping")
    (b.home / "go").touch()
    assert await second.ended() == 0
    assert await eventually(lambda: answers(hub)) == [f"{MOVED}\n\nby b"]


async def test_a_standby_takes_over_from_a_paused_run_and_leaves_turns_alone(host):
    hub, spare, a = host("hub", allow=["ana"]), host("spare", allow=["ana", "ben"]), host("a")
    leader, _ = await asyncio.gather(hub.start(), a.start(command="worker", ready=WORKING))
    standby, second = await asyncio.gather(
        spare.start("--standby", ready=STANDING_BY), hub.command("run")
    )
    assert (second.code, "--standby" in second.err) == (4, True)
    assert read_pulse(spare.state_dir).pid == standby.pid
    say(a, "hello")
    await agent_on(a)

    host("spare", allow=["ana"])
    os.kill(leader.pid, signal.SIGSTOP)
    await standby.logged("connector: running")
    os.kill(leader.pid, signal.SIGCONT)
    assert await leader.ended() == 4
    assert "took over" in leader.log

    (a.home / "go").touch()
    assert await eventually(lambda: answers(hub)) == ["by a"]
    assert [request.attempt for request in hub.requests()] == [1]
    with hub.ledger() as ledger, ledger.read() as tx:
        assert tx.policy.allow == {"local:ana"}


async def test_a_migrated_ledger_is_served_and_sigterm_works_in_an_outage(
    host, own_postgres, postgres_url
):
    hub = host("hub", database="", allow=["ana"])
    say(hub, "hello")
    assert (await hub.command("migrate", "--to", postgres_url)).code == 0

    hub, a = host("hub", allow=["ana"]), host("a")
    (a.home / "go").touch()
    running = await asyncio.gather(hub.start(), a.start(command="worker", ready=WORKING))
    assert await eventually(lambda: answers(hub)) == ["by a"]

    own_postgres.pause()
    assert await asyncio.gather(*(each.stop() for each in running)) == [0, 0]
    assert all("database was away" in each.log for each in running)


async def test_a_worker_that_could_not_do_the_runs_work_refuses_to_start(host):
    with host("hub").ledger() as ledger, ledger.write() as tx:
        runs.start(tx, tx.now, runs.Process("hub", 1), Policy(agent="claude"))
    for settings, complaint in [
        ({"database": ""}, "needs database"),
        ({"agent": {}}, "would only echo"),
        ({"agent": {"kind": "attached"}}, "needs no worker"),
    ]:
        sources = Sources(host("a", **settings).config)
        with pytest.raises((UsageError, ExceptionGroup)) as refusal:
            await work(sources, loading.load(sources), Clock(), Stop())
        assert complaint in repr(refusal.value)


async def test_sqlite_imports_nothing_of_postgresql(operator):
    running = await operator.start(program=("-X", "importtime", "-m", "connector"))
    imported = {line.rpartition("|")[2].strip() for line in running.log.splitlines()}
    assert "sqlalchemy" in imported
    assert not [name for name in imported if re.search("psycopg|procrastinate", name)]


async def test_reload_restart_and_stop_reach_the_workers_and_the_standby(host):
    hub, spare, a = host("hub", allow=["ana"]), host("spare", allow=["ana"]), host("a")
    run = await hub.start()
    standby, worker = await asyncio.gather(
        spare.start("--standby", ready=STANDING_BY), a.start(command="worker", ready=WORKING)
    )
    say(hub, "hello")
    await agent_on(a)

    a.config.write_text(a.config.read_text().replace("by $0", "anew by $0"))
    assert (await spare.command("reload")).code == 0
    restarting = asyncio.create_task(hub.command("restart"))
    await worker.logged("told to restart")
    (a.home / "go").touch()
    assert (await restarting).out == "Restarted.\n"
    await asyncio.gather(worker.logged(WORKING, times=2), standby.logged(STANDING_BY, times=2))
    say(hub, "again")
    await eventually(lambda: answers(hub) == ["by a", "anew by a"])

    assert (await a.command("stop")).out == "Stopped.\n"
    assert [await each.ended() for each in (run, standby, worker)] == [0, 0, 0]
    assert "taking over" not in standby.log and "reloaded" in worker.log
