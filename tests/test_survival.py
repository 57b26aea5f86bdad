"""Whole runs of the real command, through kills, shutdowns and a full disk."""

import signal
from contextlib import suppress

import psutil
import pytest

from connector.ledger import local
from tests.support.process import eventually
from tests.support.strays import Strays

# The request's own text is the prompt's last line. A tool runs until the test ends it.
AGENT = """
read -r task <<END
$(tail -n 1)
END
case $task in
    work*) eval "$TOOL" ;;
    crash) eval "$TOOL"; kill -9 $PPID; sleep 60 ;;
    flood) head -c 2000000 /dev/zero | tr '\\0' x; exit ;;
esac
echo "did $task"
"""
FIVE_MINUTES_LATER = """
from datetime import timedelta
from connector.clock import Clock
now = Clock.now
Clock.now = lambda clock: now(clock) + timedelta(minutes=5)
"""
DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({0}, {0}))"


def connector_after(code):
    return ("-c", f"{code}\nfrom connector.cli import main; main()")


class Team:
    def __init__(self, operator):
        self._operator = operator

    def say(self, text, thread="one"):
        """As `connector say --no-wait` does, without its start-up."""
        with self._operator.ledger() as ledger, ledger.write() as tx:
            local.say(tx, thread, "ana", text)

    def posts(self, thread="one"):
        with self._operator.ledger() as ledger, ledger.read() as tx:
            everything = local.after(tx, 0, 1000)
        return [said.text for said in everything if said.key and said.thread == thread]

    async def reads(self, *expected, thread="one"):
        with suppress(TimeoutError):
            await eventually(lambda: self.posts(thread) == [*expected])
        assert self.posts(thread) == [*expected]


@pytest.fixture
async def strays():
    async with Strays() as made:
        yield made


@pytest.fixture
def team(operator, strays):
    env = {"TOOL": strays.command("stubborn", "own-session", "waited-for")}
    operator.configure(agent={"kind": "command", "command": ["sh", "-c", AGENT], "env": env})
    return Team(operator)


def janitors(run):
    children = psutil.Process(run.pid).children()
    return [child for child in children if "connector-janitor" in child.cmdline()]


async def test_an_agent_and_its_child_that_outlive_a_kill_end_before_the_next_attempt(
    operator, team, strays
):
    first = await operator.start()
    team.say("work")
    child = await strays.next()
    agent = child.leader(below=first.pid)
    [janitor] = janitors(first)
    janitor.kill()
    await first.kill(group=True)
    assert child.alive

    await operator.start()
    successor = await strays.next()

    assert not child.alive
    assert not agent.is_running() or agent.status() == psutil.STATUS_ZOMBIE
    successor.process.kill()
    await team.reads("did work")


async def test_a_killed_connectors_agent_ends_with_no_next_start(operator, team, strays):
    run = await operator.start()
    team.say("work")
    child = await strays.next()

    await run.kill(group=True)

    await eventually(lambda: not child.alive)


async def test_a_shutdown_loses_no_request_and_keeps_their_order(operator, team, strays):
    first = await operator.start()
    for text in ("work 1", "2", "3"):
        team.say(text)
    child = await strays.next()
    await operator.states("running", "queued", "queued")

    first.process.send_signal(signal.SIGTERM)
    await first.logged("connector: stopping")
    team.say("4")
    assert await first.ended() == 0
    assert not child.alive

    await operator.start(program=connector_after(FIVE_MINUTES_LATER))
    (await strays.next()).process.kill()
    await eventually(lambda: "did 4" in team.posts())
    assert team.posts() == ["did work 1", "did 2", "did 3", "did 4"]
    assert [request.deaths for request in operator.requests()] == [0] * 4


async def test_a_request_that_kills_the_connector_gets_one_notice_and_holds_nobody_up(
    operator, team, strays
):
    team.say("crash")
    for life in "abc":
        run = await operator.start()
        fuse = await strays.next()
        team.say(life, thread=life)
        await team.reads(f"did {life}", thread=life)
        fuse.process.kill()
        assert await run.ended() == -signal.SIGKILL

    await operator.start()

    await team.reads("I was interrupted 3 times at this, and have given up.")
    await operator.states("too_many_attempts", "answered", "answered", "answered")
    assert [team.posts(life) for life in "abc"] == [["did a"], ["did b"], ["did c"]]


async def test_a_run_after_a_kill_needs_no_clean_up_and_one_beside_it_exits_4(operator, team):
    await (await operator.start()).kill()
    run = await operator.start()

    second = await operator.command("run")

    assert second.code == 4
    assert f"process {run.pid}" in second.err
    team.say("this")
    await team.reads("did this")


async def test_a_full_disk_is_a_clear_error_and_loses_nothing(operator, team):
    cramped = await operator.start(program=connector_after(DISK.format(1_000_000)))
    team.say("this")
    await team.reads("did this")

    team.say("flood")  # its answer does not fit
    await cramped.ended()
    team.say("that")
    full = await operator.start(program=connector_after(DISK.format(0)), ready=None)

    for run in (cramped, full):
        assert await run.ended() == 1
        assert "Check that its disk is not full" in run.log
        assert "Traceback" not in run.log
    await operator.start()
    await eventually(lambda: "did that" in team.posts())
    assert team.posts() == ["did this", "x" * 2_000_000, "did that"]
