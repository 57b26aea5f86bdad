"""The machines that run connectors and workers, each started again whenever it ends."""

import asyncio
import signal
import sqlite3
from contextlib import closing, suppress
from functools import partial

from connector.chats.slack import sweep as slack_sweep
from tests.chaos import clocks
from tests.chaos.forked import Forked
from tests.support.process import Operator

ATTEMPTS = 5
LEADS, STANDS_BY, WORKS = "connector: running", "connector: standing by", "connector: working"
# A fetch is given up one death sooner than a turn, so its last try comes one sooner too.
_LAST_TRIES = f"""
SELECT 1 FROM requests WHERE state IN ('queued', 'running') AND deaths >= {ATTEMPTS - 2}
"""
_HOPELESS = 100  # exits in a row; more than any outage of the database explains


class CannotStart(Exception):
    pass


def operator_for(folder, worlds, agents, proxies=None, **settings):
    operator = Operator(folder)
    # Loading the system's certificates for each client is slow, and loopback needs none.
    operator.env |= agents.env | {"SSL_CERT_DIR": str(operator.home)}
    quicker = {"matrix": {"edit_interval": 0.2}, "slack": {"horizon": "2m"}}
    quicker["gitea"] = {"edit_interval": 0.2, "poll": 0.5}
    reached = {world.name: world for world in worlds} | (proxies or {})
    operator.configure(
        allow=[f"{world.name}:{world.people['ana']}" for world in worlds],
        chat={name: each.settings | quicker.get(name, {}) for name, each in reached.items()},
        resume={"attempts": ATTEMPTS, "limit": 100},
        **{"agent": agents.settings} | agents.tables | settings,
    )
    return operator


def _prepare(clock_file):
    clocks.follow(clock_file)
    slack_sweep.CALLS_PER_MINUTE = 10**6  # the run writes faster than Slack would let anyone read


class Host:
    def __init__(self, name, operator, *command):
        self.name = name
        self.operator = operator
        self.logs = []  # one for each life
        self.clock = clocks.HostClock(operator.config.with_name("clock"))
        self.hands_off = False  # a fault is under way
        self.own_exits = []  # the last words of each life that the run did not end
        self._command = command
        self._start()

    def _start(self):
        self.logs.append(self.operator.config.with_name(f"{len(self.logs):04}.log"))
        prepare = partial(_prepare, self.clock.file)
        self.life = Forked(self.operator, *self._command, log=self.logs[-1], prepare=prepare)
        self._ended_by_us = False

    @property
    def role(self):
        """None while it starts, and while a fault is under way."""
        if self.hands_off or self._ended_by_us or self.life.code is not None:
            return None
        log = self.life.log
        return next((role for role in (LEADS, WORKS, STANDS_BY) if role in log), None)

    def has_last_tries(self):
        """On SQLite. It only reads, so that it tidies up nothing that a kill left behind."""
        file = f"{(self.operator.state_dir / 'ledger.db').as_uri()}?mode=ro"
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(file, uri=True)) as ledger:
            return ledger.execute(_LAST_TRIES).fetchone() is not None
        return False

    async def keep_up(self):
        in_a_row = 0
        while True:
            await asyncio.sleep(0.02)
            if self.life.code is None or self.hands_off:
                continue
            in_a_row = 0 if self._ended_by_us else in_a_row + 1
            if in_a_row == _HOPELESS:
                raise CannotStart(f"{self.name} keeps exiting:\n{self.life.log[-2000:]}")
            if in_a_row:
                self.own_exits.append(f"{self.name}, code {self.life.code}: {self.life.log[-300:]}")
                await asyncio.sleep(0.2)
            self._start()

    async def end(self, how=signal.SIGKILL, *, group=False):
        self._ended_by_us = True
        life = self.life
        life.signal(how, group=group)
        return await life.ended()

    async def aclose(self):
        await self.life.aclose()
