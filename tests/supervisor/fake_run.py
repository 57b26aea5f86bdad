"""The real supervisor at a quick tick, over a stand-in for `run` that does as a file says."""

import os
import signal
import sys
import time
from pathlib import Path
from types import SimpleNamespace

from connector.supervisor import loop
from connector.supervisor.log import Log
from connector.supervisor.loop import Supervisor
from connector.supervisor.records import Lock
from connector.system import linux
from connector.system.pulse import write_pulse


class SleepyClock:
    """The supervisor's clock. After SIGUSR1, an hour passes between any two readings."""

    def __init__(self):
        self._sleeps = None
        signal.signal(signal.SIGUSR1, self._start_sleeping)

    def _start_sleeping(self, *_):
        self._sleeps = 0

    def monotonic(self):
        if self._sleeps is None:
            return time.monotonic()
        self._sleeps += 1
        if self._sleeps == 10:  # by now it has read the last pulse, and judged several silences
            Log(as_json=True)("info", "the machine slept")
        return time.monotonic() + 3600 * self._sleeps


def supervise(state, frozen_after, steady_after):
    Supervisor.tick, Supervisor.grace, Supervisor.steady_after = 0.05, 1, float(steady_after)
    linux.oom_kills = lambda: int((state / "oom").exists())
    loop.time = SimpleNamespace(time=time.time, monotonic=SleepyClock().monotonic)
    command = [sys.executable, __file__, "run", str(state)]
    return Supervisor(state, command, float(frozen_after), Log(as_json=True)).keep_alive()


def run(state):
    log = Log(as_json=True)
    if not Lock(state / "run.lock").take():
        return 4
    order = (state / "order").read_text()
    if order.isdigit():
        return int(order)

    def stop(*_):
        log("info", "fake run stopped", pid=os.getpid())
        sys.exit(0)

    signal.signal(signal.SIGTERM, signal.SIG_IGN if order == "stubborn" else stop)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, lambda *_: log("info", "fake run reloaded", pid=os.getpid()))
    log("info", "fake run running", pid=os.getpid())
    while True:
        write_pulse(state, ["matrix feed"] if order == "stall" else [])
        time.sleep(0.02)


if __name__ == "__main__":
    role, folder, *rest = sys.argv[1:]
    sys.exit({"supervise": supervise, "run": run}[role](Path(folder), *rest))
