"""The agents that connectors start: what they report, and which processes are the run's own."""

import asyncio
import os
import secrets
import sys
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.chaos.forked import is_alive

PROGRAM = Path(__file__).with_name("agent.sh")
ACP_PROGRAM = Path(__file__).with_name("acp_agent.py")
_MARK = "CHAOS_RUN"


class Moments:
    """Things that happen, by name, for a fault to be aimed at."""

    def __init__(self):
        self._next = defaultdict(asyncio.Event)

    def announce(self, name):
        if event := self._next.pop(name, None):
            event.set()

    async def next(self, name, at_most):
        with suppress(TimeoutError):
            await asyncio.wait_for(self._next[name].wait(), at_most)


@dataclass(frozen=True)
class Agent:
    job: str
    process: psutil.Process | None  # None if it was gone before we heard of it
    child: psutil.Process | None

    @property
    def lingers(self):
        return any(each and is_alive(each) for each in (self.process, self.child))


class Agents:
    """`env` holds a random mark. Whatever inherits it was started by this run, and nothing else."""

    def __init__(self, folder, moments=None, *, steerable=False):
        self.steerable = steerable
        self.started = []
        self.asked = []  # a job for each question
        self.approved = []
        self.beside = []  # (job, the job of an agent that was still there)
        self._pipe = folder / "reports/pipe"
        self._moments = moments or Moments()
        self._lingering = []
        self.env = {_MARK: secrets.token_hex(16), "CHAOS_REPORTS": str(self._pipe)}
        self.settings = {"kind": "command", "command": ["sh", PROGRAM], "env": self.env}
        if steerable:
            command = [os.path.realpath(sys.executable), "-I", "-S", ACP_PROGRAM]
            self.settings |= {"kind": "acp", "profile": "codex", "command": command}
        self.tables = {}  # what they need of the configuration, besides `[agent]`

    def __enter__(self):
        self._pipe.parent.mkdir(exist_ok=True)
        os.mkfifo(self._pipe)
        self._reports = os.open(self._pipe, os.O_RDWR)
        asyncio.get_running_loop().add_reader(self._reports, self._hear)
        return self

    def __exit__(self, *_):
        asyncio.get_running_loop().remove_reader(self._reports)
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        os.close(self._reports)
        self._pipe.unlink()

    def at_work(self):
        return [each for each in self._lingering if each.process and is_alive(each.process)]

    def asking(self):
        """The jobs at work that have asked a question."""
        return {each.job for each in self.at_work()}.intersection(self.asked)

    def processes(self):
        """Agents, their tools and their janitors. A forked connector does not show its mark."""
        return [process for process in map(self._if_ours, psutil.pids()) if process]

    def _if_ours(self, pid):
        with suppress(psutil.Error):
            if self._is_ours(process := psutil.Process(pid)):
                return process
        return None

    def _is_ours(self, process):
        return process.environ().get(_MARK) == self.env[_MARK]

    def _reported(self, pid, namespace):
        return self._if_ours(pid)

    def _hear(self):
        for line in os.read(self._reports, 1 << 16).decode().splitlines():
            what, job, namespace, *pids = line.split()
            if what == "started":
                agent = Agent(job, *(self._reported(int(pid), namespace) for pid in pids))
                self._lingering = [each for each in self._lingering if each.lingers]
                if agent.lingers:
                    self.beside += [(job, each.job) for each in self._lingering]
                self._lingering.append(agent)
                self.started.append(job)
            elif what == "asking":
                self.asked.append(job)
            elif what == "approved":
                self.approved.append(job)
            self._moments.announce(what)
