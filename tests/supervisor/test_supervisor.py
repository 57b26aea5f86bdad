import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from connector.supervisor.log import Log
from connector.supervisor.records import read_deaths, write_deaths
from connector.supervisor.verdicts import Deaths
from tests.support.claude import bare_environment

FAKE_RUN = str(Path(__file__).with_name("fake_run.py"))


class Process(subprocess.Popen):
    def __init__(self, *args, **options):
        super().__init__(
            [sys.executable, *map(str, args)],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            **options,
        )
        self.lines = []

    def logs(self, event):
        """Read on to the next line with this event."""
        for line in self.stderr:
            self.lines.append(json.loads(line))
            if self.lines[-1]["event"].endswith(event):
                return self.lines[-1]
        raise AssertionError(f"no {event!r} in {self.lines}")

    def run_pid(self):
        return self.logs("fake run running")["pid"]

    def watched_pid(self):
        """SIGHUP is passed on only once the supervisor has heard the run's pulse."""
        pid = self.run_pid()
        self.send_signal(signal.SIGHUP)
        assert self.logs("fake run reloaded")["pid"] == pid
        return pid

    def count(self, event):
        return sum(line["event"].endswith(event) for line in self.lines)


@pytest.fixture
def spawn():
    started = []

    def spawn(*args, **options):
        started.append(Process(*args, **options))
        return started[-1]

    yield spawn
    for process in started:
        with process, suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def supervise(spawn, tmp_path):
    def supervise(order="live", frozen_after=60, steady_after=60):
        (tmp_path / "order").write_text(order)
        return spawn(FAKE_RUN, "supervise", tmp_path, frozen_after, steady_after)

    return supervise


def alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize(
    ("number", "cause"), [(signal.SIGKILL, "SIGKILL"), (signal.SIGTERM, "exit code 0")]
)
def test_a_dead_run_is_restarted_at_once(supervise, number, cause):
    supervisor = supervise()
    os.kill(supervisor.run_pid(), number)
    death = supervisor.logs("run died")
    assert (death["cause"], death["restart_in"]) == (cause, 0)
    assert alive(supervisor.run_pid())


def test_a_kill_for_lack_of_memory_is_named(supervise, tmp_path):
    supervisor = supervise()
    pid = supervisor.watched_pid()
    (tmp_path / "oom").touch()
    os.kill(pid, signal.SIGKILL)
    assert supervisor.logs("run died")["cause"] == "out of memory"


def test_the_back_off_outlives_the_supervisor(supervise):
    first = supervise("1")
    assert [first.logs("run died")["restart_in"] for _ in range(2)] == [0, 1]
    first.kill()
    first.wait()
    assert supervise("1").logs("run died")["restart_in"] >= 2


def test_sigterm_cuts_a_pause_short_and_starts_nothing(supervise, tmp_path):
    write_deaths(tmp_path, Deaths(20, time.time()))
    supervisor = supervise()
    supervisor.logs("waiting out the last back-off")
    supervisor.terminate()
    supervisor.logs(": stopped")
    assert (supervisor.wait(), supervisor.count("started run")) == (0, 0)


def test_a_steady_run_clears_the_count(supervise, tmp_path):
    write_deaths(tmp_path, Deaths(5, time.time() - 30))
    supervisor = supervise(steady_after=0)
    supervisor.run_pid()
    while read_deaths(tmp_path).in_a_row:
        time.sleep(0.01)
    supervisor.terminate()
    assert supervisor.wait() == 0


def test_a_configuration_error_is_not_tried_again(supervise):
    supervisor = supervise("2")
    supervisor.logs("for the reason above")
    assert (supervisor.wait(), supervisor.count("started run")) == (2, 1)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_stopping_the_supervisor_ends_both(supervise, number):
    supervisor = supervise()
    pid = supervisor.run_pid()
    supervisor.send_signal(number)
    supervisor.logs("fake run stopped")
    assert (supervisor.wait(), alive(pid)) == (0, False)


def test_a_run_that_will_not_stop_is_killed(supervise):
    supervisor = supervise("stubborn")
    pid = supervisor.run_pid()
    supervisor.terminate()
    assert (supervisor.wait(), alive(pid)) == (0, False)


def test_sighup_is_passed_on(supervise):
    supervisor = supervise()
    pid = supervisor.run_pid()
    supervisor.send_signal(signal.SIGHUP)
    assert supervisor.logs("fake run reloaded")["pid"] == pid


def test_a_frozen_run_is_replaced(supervise):
    supervisor = supervise(frozen_after=1.5)
    pid = supervisor.watched_pid()
    os.kill(pid, signal.SIGSTOP)
    assert supervisor.logs("run died")["cause"].startswith("frozen")
    assert supervisor.run_pid() != pid
    assert not alive(pid)


def test_a_run_whose_feed_stopped_turning_is_asked_to_stop(supervise, tmp_path):
    supervisor = supervise("stall")
    supervisor.logs("fake run stopped")
    assert supervisor.logs("run died")["cause"] == "stopped turning: matrix feed"


def test_time_in_which_both_stood_still_is_no_freeze(supervise):
    supervisor = supervise()
    pid = supervisor.watched_pid()
    os.kill(pid, signal.SIGSTOP)
    os.kill(supervisor.pid, signal.SIGUSR1)
    supervisor.logs("the machine slept")
    supervisor.terminate()
    assert supervisor.logs("fake run stopped")["pid"] == pid


def test_a_second_supervisor_exits_4_and_disturbs_nothing(supervise):
    first = supervise()
    pid = first.run_pid()
    second = supervise()
    assert second.logs("another supervisor has this state")["pid"] == first.pid
    assert (second.wait(), alive(pid)) == (4, True)


def test_a_killed_supervisors_run_goes_on_until_the_next_one_replaces_it(supervise):
    first = supervise()
    orphan = first.run_pid()
    first.kill()
    first.wait()
    assert alive(orphan)
    second = supervise()
    assert second.run_pid() != orphan
    assert first.logs("fake run stopped")["pid"] == orphan


def test_a_run_started_by_hand_is_left_alone_whatever_pid_is_on_file(spawn, supervise, tmp_path):
    (tmp_path / "order").write_text("live")
    by_hand = spawn(FAKE_RUN, "run", tmp_path)
    (tmp_path / "supervised.lock").write_text(str(by_hand.run_pid()))
    assert (supervise().wait(), by_hand.poll()) == (4, None)


def test_an_unusable_state_folder_is_named(spawn, tmp_path):
    (tmp_path / "file").touch()
    supervisor = spawn("-m", "connector.supervisor.loop", tmp_path / "file", 60, "--log-json")
    assert supervisor.logs("cannot write to state_dir")["path"] == str(tmp_path / "file")
    assert supervisor.wait() == 1


def test_it_needs_only_the_standard_library():
    root = Path(__file__).parents[2]
    argv = [sys.executable, "-S", "-c", "import connector.supervisor.loop"]
    assert subprocess.run(argv, cwd=root).returncode == 0


def test_a_plain_log_line(capfd):
    Log(as_json=False)("warning", "run died", cause="out of memory", in_a_row=1)
    assert re.search(
        r"warning.* supervisor: run died +cause=.out of memory. in_a_row=1\n",
        capfd.readouterr().err,
    )


def test_the_real_command_keeps_answering_through_kills_of_either_process(spawn, tmp_path):
    (tmp_path / "config.toml").write_text("[console]\nenabled = false\n")
    (tmp_path / "connector.py").write_text("raise SystemExit('loaded from the working folder')")
    places = ["--config", tmp_path / "config.toml", "--state-dir", tmp_path / "state"]
    connector = ["-P", "-m", "connector"]

    def supervise():
        options = {"env": bare_environment(tmp_path), "cwd": tmp_path}
        return spawn(*connector, "supervise", "--log-json", *places, **options)

    def running(supervisor):
        pid = supervisor.logs("started run")["pid"]
        supervisor.logs("connector: running")
        return pid

    first = supervise()
    os.kill(running(first), signal.SIGKILL)
    orphan = running(first)
    first.kill()
    first.wait()
    second = supervise()
    pid = running(second)
    assert not alive(orphan)

    say = [sys.executable, *connector, "say", "Still there?", *places]
    assert b"Still there?" in subprocess.check_output(say, env=bare_environment(tmp_path))
    second.terminate()
    assert (second.wait(), alive(pid)) == (0, False)
