"""Whole runs of the real command, through kills, shutdowns and a full disk."""

import resource
import signal
from contextlib import suppress

import psutil
import pytest

from connector.ledger.tables import local
from connector.testing import Orphans
from tests.support.process import eventually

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
DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({0}, -1))"


def connector_after(code):
    return ("-c", f"{code}\nfrom connector.cli import main; main()")


class Room:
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
async def orphans():
    async with Orphans() as made:
        yield made


@pytest.fixture
def room(operator, orphans):
    env = {"TOOL": orphans.command("stubborn", "own-session", "waited-for")}
    operator.configure(agent={"kind": "command", "command": ["sh", "-c", AGENT], "env": env})
    return Room(operator)


def janitors(run):
    children = psutil.Process(run.pid).children()
    return [child for child in children if "connector-janitor" in child.cmdline()]


async def test_an_agent_and_its_child_that_outlive_a_kill_end_before_the_next_attempt(
    operator, room, orphans
):
    first = await operator.start()
    room.say("work")
    child = await orphans.next()
    agent = child.leader(below=first.pid)
    [janitor] = janitors(first)
    janitor.kill()
    await first.kill(group=True)
    assert child.alive

    await operator.start()
    successor = await orphans.next()

    assert not child.alive
    assert not agent.is_running() or agent.status() == psutil.STATUS_ZOMBIE
    successor.process.kill()
    await room.reads("did work")


async def test_a_killed_connectors_agent_ends_with_no_next_start(operator, room, orphans):
    run = await operator.start()
    room.say("work")
    child = await orphans.next()

    await run.kill(group=True)

    await eventually(lambda: not child.alive)


async def test_a_shutdown_loses_no_request_and_keeps_their_order(operator, room, orphans):
    first = await operator.start()
    for text in ("work 1", "2", "3"):
        room.say(text)
    child = await orphans.next()
    await operator.states("running", "queued", "queued")

    first.process.send_signal(signal.SIGTERM)
    await first.logged("connector: stopping")
    room.say("4")
    assert await first.ended() == 0
    assert not child.alive

    await operator.start(program=connector_after(FIVE_MINUTES_LATER))
    (await orphans.next()).process.kill()
    await eventually(lambda: "did 4" in room.posts())
    assert room.posts() == ["did work 1", "did 2", "did 3", "did 4"]
    assert [request.deaths for request in operator.requests()] == [0] * 4


async def test_a_request_that_kills_the_connector_gets_one_notice_and_holds_nobody_up(
    operator, room, orphans
):
    room.say("crash")
    for life in "abc":
        run = await operator.start()
        fuse = await orphans.next()
        room.say(life, thread=life)
        await room.reads(f"did {life}", thread=life)
        fuse.process.kill()
        assert await run.ended() == -signal.SIGKILL

    await operator.start()

    await room.reads("I was interrupted 3 times at this, and have given up. (Request 1)")
    await operator.states("too_many_attempts", "answered", "answered", "answered")
    assert [room.posts(life) for life in "abc"] == [["did a"], ["did b"], ["did c"]]


async def test_a_run_after_a_kill_needs_no_clean_up_and_one_beside_it_exits_4(operator, room):
    await (await operator.start()).kill()
    run = await operator.start()

    second = await operator.command("run")

    assert second.code == 4
    assert f"process {run.pid}" in second.err
    room.say("this")
    await room.reads("did this")


async def test_a_full_disk_is_waited_out_and_costs_no_attempt(operator, room):
    run = await operator.start(program=connector_after(DISK.format(1_000_000)))
    room.say("this")
    await room.reads("did this")

    room.say("flood")  # its answer does not fit
    await run.logged("Check that its disk is not full")
    room.say("that", thread="two")
    resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)

    await room.reads("did this", "x" * 2_000_000)
    await room.reads("did that", thread="two")
    assert [request.attempt for request in operator.requests()] == [1, 1, 1]


async def test_a_start_on_a_full_disk_is_a_clear_error(operator, room):
    room.say("this")
    run = await operator.start(program=connector_after(DISK.format(0)), ready=None)
    assert await run.ended() == 1
    assert "Check that its disk is not full" in run.log
    assert "Traceback" not in run.log
