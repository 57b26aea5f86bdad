"""Keep one `run` alive and making progress.

The run is our child, in our process group, and goes on if we are killed. It inherits a lock file
that holds its pid. So the next supervisor can prove that the process is such a run, end it, and
start a new one. Adopting it instead would leave its old flags, and so its old allowlist, in force.
"""

import os
import select
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from connector.errors import AlreadyRunning, ConnectorError
from connector.supervisor import verdicts
from connector.supervisor.log import Log
from connector.supervisor.records import OWN_LOCK, Lock, read_deaths, write_deaths
from connector.supervisor.verdicts import Deaths, Health
from connector.system import linux
from connector.system.pulse import PULSE_INTERVAL, read_pulse

# -P: the working folder is the agent's to write in, so no module may be loaded from it.
_PYTHON = [sys.executable, "-P", "-m"]


def supervise(state_dir: Path, run_args: list[str], frozen_after: float) -> NoReturn:
    """Become the supervisor, in a new interpreter that has none of the caller's imports."""
    sys.stdout.flush()
    sys.stderr.flush()
    os.execv(sys.executable, [*_PYTHON, __name__, str(state_dir), str(frozen_after), *run_args])


class Signals:
    """Records signals, and offers a wait that ends early when one arrives or the child dies."""

    def __init__(self) -> None:
        self.stop = False
        self.hang_up = False
        self._wakeups, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD):
            signal.signal(number, self._note)

    def _note(self, number: int, _frame: object) -> None:
        self.stop |= number in (signal.SIGTERM, signal.SIGINT)
        self.hang_up |= number == signal.SIGHUP

    def wait(self, tick: float) -> float:
        """Wait one tick at most, and return how much of that time counts."""
        began = time.monotonic()
        if select.select([self._wakeups], [], [], tick)[0]:
            os.read(self._wakeups, 512)
        return verdicts.time_awake(time.monotonic() - began, tick)


class Supervisor:
    tick = 1.0  # seconds between checks of the run
    grace = 20.0  # seconds that a run has to stop by itself
    steady_after = verdicts.STEADY_AFTER

    def __init__(self, state_dir: Path, command: list[str], frozen_after: float, log: Log) -> None:
        self._state_dir = state_dir
        self._command = command
        self._frozen_after = frozen_after
        self._log = log
        self._signals = Signals()
        state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._own_lock = Lock(state_dir / OWN_LOCK)
        self._child_lock = Lock(state_dir / "supervised.lock")
        self._deaths = Deaths()
        self._held_the_ledger = False

    def keep_alive(self) -> int:
        """Restart the run until we are stopped or it cannot start. Returns our exit code."""
        if not self._own_lock.take():
            self._log("error", "another supervisor has this state", pid=self._own_lock.holder())
            return AlreadyRunning.exit_code
        self._own_lock.sign()
        if not self._child_lock.take():
            self._end_orphan()
        self._deaths, pause = verdicts.carried_over(read_deaths(self._state_dir), time.time())
        if pause:
            self._log("warning", "waiting out the last back-off", restart_in=round(pause, 1))
        while not self._wait_until(lambda: self._signals.stop, pause):
            status, cause = self._one_run()
            if self._signals.stop:
                break
            if verdicts.is_final(status, held_the_ledger=self._held_the_ledger):
                self._log("error", "run cannot start, for the reason above", exit_code=status)
                return status
            self._held_the_ledger = True
            self._count_deaths(Deaths(self._deaths.in_a_row + 1, time.time()))
            pause = verdicts.pause(self._deaths.in_a_row)
            self._log(
                "warning", "run died", cause=cause, in_a_row=self._deaths.in_a_row, restart_in=pause
            )
        self._log("info", "stopped")
        return 0

    def _end_orphan(self) -> None:
        if pid := self._child_lock.holder():
            self._log("info", "replacing the run that an earlier supervisor left", pid=pid)
            self._end(pid, self._child_lock.take)
            self._held_the_ledger = True

    def _one_run(self) -> tuple[int, str]:
        """Start a run and see it to its end. Returns its status and the cause in words."""
        self._signals.hang_up = False
        self._child_lock.take()
        try:
            run = subprocess.Popen(
                self._command,
                pass_fds=[self._child_lock.descriptor],
                preexec_fn=self._child_lock.sign,  # in the child, in case we are killed now
            )
        except OSError as error:
            return ConnectorError.exit_code, f"it could not be started: {error.strerror}"
        self._log("info", "started run", pid=run.pid)
        cause = self._watch(run)
        return run.wait(), cause

    def _watch(self, run: subprocess.Popen[bytes]) -> str:
        # The kernel counts an out-of-memory kill before the process exits, so keep older counts.
        oom_kills = deque([linux.oom_kills()], maxlen=5)
        last = read_pulse(self._state_dir)
        stalled: list[str] = []
        age = heard_at = 0.0
        while run.poll() is None:
            if self._signals.stop:
                self._end(run.pid, lambda: run.poll() is not None)
                return "stopped"
            if self._signals.hang_up and heard_at:  # until its first pulse, SIGHUP would kill it
                self._signals.hang_up = False
                run.send_signal(signal.SIGHUP)
            match verdicts.health(
                age - heard_at, stalled, self._frozen_after, starting=not heard_at
            ):
                case Health.FROZEN:
                    run.kill()  # it could not act on SIGTERM
                    return f"frozen: no pulse for {age - heard_at:.0f} s"
                case Health.STALLED:
                    self._end(run.pid, lambda: run.poll() is not None)
                    return f"stopped turning: {', '.join(stalled)}"
            if heard_at >= self.steady_after and self._deaths.in_a_row:
                self._count_deaths(Deaths())
            oom_kills.append(linux.oom_kills())
            age += self._signals.wait(self.tick)
            pulse = read_pulse(self._state_dir)
            if pulse and pulse.pid == run.pid and pulse != last:
                last, stalled, heard_at = pulse, pulse.stalled, age
        return verdicts.cause_of_death(run.returncode, oom_kills[0], linux.oom_kills())

    def _end(self, pid: int, gone: Callable[[], bool]) -> None:
        """Send SIGTERM, then SIGKILL. While `gone()` is false, the pid cannot have been reused."""
        for numbers in ([signal.SIGTERM, signal.SIGCONT], [signal.SIGKILL]):
            with suppress(ProcessLookupError):
                for number in numbers:
                    os.kill(pid, number)
            if self._wait_until(gone, self.grace, self.tick / 10):
                return
            self._log("warning", "run did not stop in time", pid=pid)

    def _wait_until(self, done: Callable[[], bool], seconds: float, step: float = tick) -> bool:
        while not done():
            if seconds <= 0:
                return False
            seconds -= self._signals.wait(min(step, seconds))
        return True

    def _count_deaths(self, deaths: Deaths) -> None:
        self._deaths = deaths
        write_deaths(self._state_dir, deaths)


def main(state_dir: str, frozen_after: str, *run_args: str) -> int:
    log = Log(as_json="--log-json" in run_args)
    command = [*_PYTHON, "connector", "run", *run_args]
    timeout = max(float(frozen_after), 2.5 * PULSE_INTERVAL)  # one late pulse is no freeze
    try:
        supervisor = Supervisor(Path(state_dir), command, timeout, log)
    except OSError as error:
        log("error", "cannot write to state_dir", path=state_dir, why=error.strerror)
        return ConnectorError.exit_code
    return supervisor.keep_alive()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
