import asyncio
import os
import signal
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import psutil
import pytest

from connector.system import janitor
from connector.system.processes import Processes
from tests.support.orphans import Orphans

ENV = {"PATH": os.defpath}
OWNER = """
import asyncio, os, pathlib, sys
from connector.system.processes import Processes

async def main(folder, command):
    async with Processes(folder).spawn(["sh", "-c", command], env={"PATH": os.defpath}, cwd=folder):
        print("started", flush=True)
        await asyncio.to_thread(sys.stdin.read)

asyncio.run(main(pathlib.Path(sys.argv[1]), sys.argv[2]))
"""


@pytest.fixture
async def orphans():
    async with Orphans() as orphans:
        yield orphans


@pytest.fixture
def processes(tmp_path):
    return Processes(tmp_path)


def shell(processes, command):
    return processes.spawn(["sh", "-c", command], env=ENV, cwd=Path.cwd())


@asynccontextmanager
async def another_connector(folder, command):
    pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
    owner = await asyncio.create_subprocess_exec(
        sys.executable, "-c", OWNER, folder, command, start_new_session=True, **pipes
    )
    await owner.stdout.readline()
    try:
        yield owner
    finally:
        owner.stdin.close()
        await owner.wait()


async def kill_with_its_janitor(owner):
    children = psutil.Process(owner.pid).children()
    (sleeper,) = (child for child in children if "connector-janitor" in child.cmdline())
    sleeper.kill()
    owner.kill()
    await owner.wait()


@pytest.mark.parametrize(
    ("template", "habits"),
    [
        pytest.param("{}", ["stubborn"], id="ignores TERM"),
        pytest.param("{}", ["own-session"], id="orphan in its own session"),
        pytest.param("env -i {} &", [], id="orphan without the mark"),
        pytest.param("env -i {}", ["own-session", "waited-for"], id="only a descendant"),
    ],
)
async def test_leaving_a_scope_ends_a_process_that_is(processes, orphans, template, habits):
    async with shell(processes, template.format(orphans.command(*habits))):
        orphan = await orphans.next()
        assert orphan.alive
    assert not orphan.alive


async def test_a_scope_ends_a_child_that_the_caller_started(processes, orphans):
    async with processes.scope() as mark:
        child = await asyncio.create_subprocess_shell(orphans.command(), env=ENV | mark)
        orphan = await orphans.next()
    assert not orphan.alive
    assert await child.wait() == -signal.SIGTERM


async def test_a_shell_does_not_go_on_to_its_next_command(processes, orphans, tmp_path):
    async with shell(processes, f"{orphans.command()}; touch {tmp_path}/next"):
        await orphans.next()
    assert not (tmp_path / "next").exists()


async def test_cancelling_again_and_again_still_waits_for_the_end(processes, orphans):
    async def work():
        async with shell(processes, orphans.command("stubborn")):
            await asyncio.Future()

    task = asyncio.create_task(work())
    orphan = await orphans.next()
    while task.cancel():
        await asyncio.wait([task], timeout=0.05)
    assert task.cancelled()
    assert not orphan.alive


async def test_a_scope_leaves_other_scopes_alone(processes, orphans):
    async with shell(processes, orphans.command()):
        kept = await orphans.next()
        async with shell(processes, orphans.command()):
            ended = await orphans.next()
        assert (kept.alive, ended.alive) == (True, False)


async def test_closing_ends_the_open_scopes(processes, orphans):
    async with shell(processes, orphans.command()):
        orphan = await orphans.next()
        await processes.aclose()
        assert not orphan.alive


async def test_a_child_is_out_of_reach_of_ctrl_c(processes, orphans):
    async with shell(processes, orphans.command()):
        orphan = await orphans.next()
        assert os.getsid(orphan.process.pid) != os.getsid(0)


if sys.platform == "linux":

    async def test_a_child_is_the_first_to_go_when_memory_runs_out(processes):
        async with shell(processes, "read _; cat /proc/self/oom_score_adj") as child:
            child.stdin.close()
            theirs = int(await child.stdout.read())
        assert theirs > int(Path("/proc/self/oom_score_adj").read_text())


async def test_nothing_stays_open_after_fifty_scopes(processes, tmp_path):
    async def turn():
        async with shell(processes, "true") as child:
            await child.exited.wait()

    me = psutil.Process()
    files, children = me.num_fds(), set(me.children())
    await asyncio.gather(*(turn() for _ in range(50)))
    assert me.num_fds() <= files
    assert set(me.children()) <= children
    assert not list((tmp_path / "processes").iterdir())


async def test_killing_the_connectors_group_ends_its_agents_at_once(orphans, tmp_path):
    command = f"{orphans.command('own-session')}; exec env -i {orphans.command()}"
    async with another_connector(tmp_path, command) as owner:
        left = [await orphans.next(), await orphans.next()]
        os.killpg(owner.pid, signal.SIGKILL)
        for orphan in left:
            await orphan.ended()


async def test_the_next_start_ends_what_the_janitor_could_not(processes, orphans, tmp_path):
    command = f"{orphans.command('own-session')}; exec {orphans.command()}"
    async with another_connector(tmp_path, command) as owner:
        left = [await orphans.next(), await orphans.next()]
        await kill_with_its_janitor(owner)
    assert all(orphan.alive for orphan in left)

    assert await processes.end_leftovers() >= 2
    assert not any(orphan.alive for orphan in left)
    assert not list((tmp_path / "processes").iterdir())


async def test_a_living_workers_agents_are_not_leftovers(processes, orphans, tmp_path):
    async with another_connector(tmp_path, orphans.command()):
        orphan = await orphans.next()
        assert await processes.end_leftovers() == 0
        assert orphan.alive


async def test_a_reused_pid_is_left_alone(processes, orphans, tmp_path):
    bystander = await asyncio.create_subprocess_shell(orphans.command(), start_new_session=True)
    orphan = await orphans.next()
    (tmp_path / "processes").mkdir()
    (tmp_path / "processes" / "abc").write_text(f"{bystander.pid} 1700000000.0")
    assert await processes.end_leftovers() == 0
    assert orphan.alive

    janitor.record_leader(tmp_path / "processes" / "abc", bystander.pid)
    assert await processes.end_leftovers() > 0
    await bystander.wait()


async def test_after_a_reboot_a_session_number_proves_nothing(processes, orphans, tmp_path):
    daemon = await asyncio.create_subprocess_shell(f"{orphans.command()} &", start_new_session=True)
    orphan = await orphans.next()
    await daemon.wait()
    (tmp_path / "processes").mkdir()
    (tmp_path / "processes" / "abc").write_text(f"{daemon.pid} 1700000000.0")
    assert await processes.end_leftovers() == 0
    assert orphan.alive
