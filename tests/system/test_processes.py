import asyncio
import os
import signal
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import psutil
import pytest

from connector.system import janitor
from connector.system.processes import end_leftovers, spawn
from connector.testing import Orphans

ENV = {"PATH": os.defpath}
OWNER = """
import asyncio, os, pathlib, sys
from connector.system.processes import spawn

async def main(folder, command):
    async with spawn(folder, ["sh", "-c", command], env={"PATH": os.defpath}, cwd=folder):
        print("started", flush=True)
        await asyncio.to_thread(sys.stdin.read)

asyncio.run(main(pathlib.Path(sys.argv[1]), sys.argv[2]))
"""


@pytest.fixture
async def orphans():
    async with Orphans() as orphans:
        yield orphans


@pytest.fixture
def shell(tmp_path):
    return lambda command: spawn(tmp_path, ["sh", "-c", command], env=ENV, cwd=tmp_path)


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


async def test_closing_a_programs_input_does_not_pass_for_the_end_of_its_output(shell):
    async with shell("sleep 600") as child:
        child.stdin.close()
        await child.stdin.wait_closed()
        assert not child.drained.is_set()


@pytest.mark.parametrize(
    ("template", "habits"),
    [
        pytest.param("{}", ["stubborn"], id="ignores TERM"),
        pytest.param("{}", ["own-session"], id="orphan in its own session"),
        pytest.param("env -i {} &", [], id="orphan without the mark"),
        pytest.param("env -i {}", ["own-session", "waited-for"], id="only a descendant"),
    ],
)
async def test_leaving_the_context_ends_a_process_that_is(shell, orphans, template, habits):
    async with shell(template.format(orphans.command(*habits))):
        orphan = await orphans.next()
        assert orphan.alive
    assert not orphan.alive


async def test_a_shell_does_not_go_on_to_its_next_command(shell, orphans, tmp_path):
    async with shell(f"{orphans.command()}; touch {tmp_path}/next"):
        await orphans.next()
    assert not (tmp_path / "next").exists()


async def test_cancelling_again_and_again_still_waits_for_the_end(shell, orphans):
    async def work():
        async with shell(orphans.command("stubborn")):
            await asyncio.Future()

    task = asyncio.create_task(work())
    orphan = await orphans.next()
    while task.cancel():
        await asyncio.wait([task], timeout=0.05)
    assert task.cancelled()
    assert not orphan.alive


async def test_ending_one_program_leaves_the_others_alone(shell, orphans):
    async with shell(orphans.command()):
        kept = await orphans.next()
        async with shell(orphans.command()):
            ended = await orphans.next()
        assert (kept.alive, ended.alive) == (True, False)


async def test_a_child_is_out_of_reach_of_ctrl_c(shell, orphans):
    async with shell(orphans.command()):
        orphan = await orphans.next()
        assert os.getsid(orphan.process.pid) != os.getsid(0)


async def test_where_no_mark_can_be_read_only_what_the_manual_admits_survives(
    shell, orphans, monkeypatch
):
    """As on macOS, where Apple's own programs show no environment."""
    monkeypatch.setattr(psutil.Process, "environ", lambda _: {})
    monkeypatch.setattr(janitor, "is_stamped", lambda *_: False)
    left = {}
    for habits in [(), ("own-session", "waited-for"), ("own-session",)]:
        async with shell(f"{orphans.command(*habits)} & wait") as child:
            orphan = await orphans.next()
            if habits == ("own-session",):
                await child.exited.wait()
        left[habits] = orphan.alive
    assert [habits for habits in left if left[habits]] == [("own-session",)]


if sys.platform == "linux":

    @pytest.mark.slow
    @pytest.mark.parametrize(
        "template",
        [
            pytest.param("env -i {}", id="shows no environment"),
            pytest.param(
                """perl -MPOSIX -e 'exit if fork; setsid; $0 = "d" x 9999; $| = 1; """
                """print "$$\n"; sleep 60' # {}""",
                id="sets its title",
            ),
        ],
    )
    async def test_a_daemon_is_ended_although_it(shell, template):
        report = "setsid -f sh -c 'echo $$; exec sleep 60'"
        async with shell(template.format(report)) as child:
            daemon = psutil.Process(int(await child.stdout.readline()))
            await child.exited.wait()
            assert janitor._alive(daemon)
        assert not janitor._alive(daemon)

    async def test_a_child_is_the_first_to_go_when_memory_runs_out(shell):
        async with shell("read _; cat /proc/self/oom_score_adj") as child:
            child.stdin.close()
            theirs = int(await child.stdout.read())
        assert theirs > int(Path("/proc/self/oom_score_adj").read_text())


@pytest.mark.slow
async def test_nothing_stays_open_after_fifty_programs(shell, tmp_path):
    async def turn():
        async with shell("true") as child:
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


async def test_the_next_start_ends_what_the_janitor_could_not(orphans, tmp_path):
    command = f"{orphans.command('own-session')}; exec {orphans.command()}"
    async with another_connector(tmp_path, command) as owner:
        left = [await orphans.next(), await orphans.next()]
        await kill_with_its_janitor(owner)
    assert all(orphan.alive for orphan in left)

    assert await end_leftovers(tmp_path) >= 2
    assert not any(orphan.alive for orphan in left)
    assert not list((tmp_path / "processes").iterdir())


async def test_a_living_workers_agents_are_not_leftovers(orphans, tmp_path):
    async with another_connector(tmp_path, orphans.command()):
        orphan = await orphans.next()
        assert await end_leftovers(tmp_path) == 0
        assert orphan.alive


async def test_a_reused_pid_is_left_alone(orphans, tmp_path):
    bystander = await asyncio.create_subprocess_shell(orphans.command(), start_new_session=True)
    orphan = await orphans.next()
    (tmp_path / "processes").mkdir()
    (tmp_path / "processes" / "abc").write_text(f"{bystander.pid} 1700000000.0")
    assert await end_leftovers(tmp_path) == 0
    assert orphan.alive

    janitor.record_leader(tmp_path / "processes" / "abc", bystander.pid)
    assert await end_leftovers(tmp_path) > 0
    await bystander.wait()


async def test_after_a_reboot_a_session_number_proves_nothing(orphans, tmp_path):
    daemon = await asyncio.create_subprocess_shell(f"{orphans.command()} &", start_new_session=True)
    orphan = await orphans.next()
    await daemon.wait()
    (tmp_path / "processes").mkdir()
    (tmp_path / "processes" / "abc").write_text(f"{daemon.pid} 1700000000.0")
    assert await end_leftovers(tmp_path) == 0
    assert orphan.alive
