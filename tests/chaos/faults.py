"""What the run does to the connector and to all that it depends on, and when."""

import asyncio
import signal
import time
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from random import Random

import psutil

from tests.chaos.hosts import LEADS, STANDS_BY, WORKS
from tests.chaos.upsets import Upsets
from tests.support.process import eventually

# For each moment: its weight, and the most seconds by which a fault follows it.
_MOMENTS = {
    "any": (25, 1.0),
    "mentioned": (20, 0.08),
    "started": (15, 0.05),
    "finished": (30, 0.08),  # the commit of the answer, its send, and the record of that
    "drafting": (10, 0.4),
}
_MOMENTS_OF_QUESTIONS = {"asking": (10, 0.5), "replied": (10, 0.1)}
_WAIT_FOR_MOMENT = 2.0
_WAIT_FOR_TARGET = 3.0
# One host loses all its turns at most kills. So that most mentions are still answered, however slow
# the machine, this share of kills first lets the requests that are near their last attempt end.
_MERCY = 0.9
_WAIT_FOR_LAST_TRIES = 5.0
_UPSETS_PER_KILL = 0.8


@dataclass
class Fault:
    name: str
    is_kill: bool
    began: float
    ended: float = float("inf")
    job: str | None = None  # of the agent that it hit
    hits_turns: bool = False  # any that were running
    open_questions: int = 0  # when it began

    def hit(self, job, began, ended):
        return (self.hits_turns or self.job == job) and self.began <= ended and began <= self.ended

    def hit_fetch(self, began, ended):
        """Only the connector fetches, and it ends when it is killed or loses its lease."""
        ends_it = self.name.startswith(("connector", "its group", "database"))
        return ends_it and self.began <= ended and began <= self.ended


class Faults:
    """A fault whose target does not turn up in time is not injected, and not counted."""

    def __init__(self, scene, people, tasks):
        self.injected = []
        self._server_up = scene.server_up
        self._hosts = scene.hosts
        self._agents = scene.agents
        self._worlds = scene.worlds
        self._database = scene.database
        self._upsets = Upsets(scene, people, partial(self._record, is_kill=False))
        self._tasks = tasks
        self._lasting = []

    @property
    def kills(self):
        return sum(fault.is_kill for fault in self.injected)

    async def inject(self, dice, moments, *, only_kills):
        """One kill, and most times an upset before it."""
        kills, upsets = self._choices()
        if not only_kills and dice.random() < _UPSETS_PER_KILL:
            [upset] = dice.choices([*upsets], upsets.values())
            self._in_background(_if_in_time(upset(Random(dice.random()))))
        [kill] = dice.choices([*kills], kills.values())
        aims = _MOMENTS | (_MOMENTS_OF_QUESTIONS if self._agents.steerable else {})
        [moment] = dice.choices([*aims], [weight for weight, _ in aims.values()])
        delay, luck = dice.uniform(0, aims[moment][1]), dice.random()
        if dice.random() < _MERCY and not self._database:
            with suppress(TimeoutError):
                await eventually(lambda: not self._hosts[0].has_last_tries(), _WAIT_FOR_LAST_TRIES)
        with suppress(TimeoutError):
            if kill != self._kill_starting:
                await self._host(LEADS, luck)
                if moment != "any":
                    await moments.next(moment, _WAIT_FOR_MOMENT)
                await asyncio.sleep(delay)
            await kill(luck)

    async def abate(self):
        await asyncio.gather(*self._lasting)

    def _choices(self):
        """Kills and upsets, by weight. A kill is given a number from 0 to 1 for its details."""
        kills = {self._kill_connector: 30, self._kill_group: 15, self._kill_agent: 30}
        upsets = self._upsets.by_weight()
        if "matrix" in self._worlds:
            kills[self._kill_homeserver] = 3
        if "gitea" in self._worlds:
            kills[self._kill_forge] = 3
        if self._database:
            kills[self._kill_connector] = kills[self._kill_group] = 10
            kills |= {self._kill_worker: 25, self._kill_standby: 5, self._kill_database: 3}
            upsets |= {self._pause_host: 4, self._pause_database: 1}
        else:
            kills |= {self._kill_with_janitors: 15, self._kill_starting: 7}
        return kills, upsets

    def _in_background(self, work):
        self._lasting.append(self._tasks.create_task(work))

    @asynccontextmanager
    async def _record(self, name, *, is_kill=True, **facts):
        fault = Fault(name, is_kill, time.time(), **facts)
        fault.open_questions = len(self._agents.asking())
        self.injected.append(fault)
        yield
        fault.ended = time.time()

    async def _one_of(self, candidates, luck):
        found = await eventually(candidates, _WAIT_FOR_TARGET)
        return found[int(luck * len(found))]

    async def _host(self, role, luck):
        return await self._one_of(lambda: [h for h in self._hosts if h.role == role], luck)

    async def _kill_host(self, name, role, luck, **how):
        host = await self._host(role, luck)
        async with self._record(name, hits_turns=role == WORKS or not self._database):
            await host.end(**how)

    async def _kill_connector(self, luck):
        await self._kill_host("connector", LEADS, luck)

    async def _kill_group(self, luck):
        await self._kill_host("its group", LEADS, luck, group=True)

    async def _kill_standby(self, luck):
        await self._kill_host("standby", STANDS_BY, luck)

    async def _kill_worker(self, luck):
        await self._kill_host("worker", WORKS, luck)

    async def _kill_with_janitors(self, luck):
        """Its agents live on, and nobody is left to end them but the next start."""
        host = await self._host(LEADS, luck)
        async with self._record("connector and janitors", hits_turns=True):
            host.life.signal(signal.SIGSTOP)
            for child in host.life.process.children():
                with suppress(psutil.Error):
                    if "connector-janitor" in child.cmdline():
                        child.kill()
            await host.end()

    async def _kill_starting(self, luck):
        """While it recovers from the kill before, if that was the connector's."""
        [host] = self._hosts
        await eventually(lambda: host.life.code is None, _WAIT_FOR_TARGET)
        await asyncio.sleep(luck * 0.3)
        name = "connector" if host.role else "connector, starting"
        async with self._record(name, hits_turns=True):
            await host.end()

    async def _kill_agent(self, luck):
        agent = await self._one_of(self._agents.at_work, luck)
        with suppress(psutil.NoSuchProcess):
            began = time.time()
            agent.process.kill()
            self.injected.append(Fault("agent", True, began, time.time(), job=agent.job))

    async def _kill_homeserver(self, luck):
        await self._kill_server("homeserver", self._worlds["matrix"].server, "matrix")

    async def _kill_forge(self, luck):
        await self._kill_server("forge", self._worlds["gitea"].server, "gitea")

    async def _kill_database(self, luck):
        await self._kill_server("database", self._database, "database")

    async def _kill_server(self, name, server, lock):
        killed = asyncio.Event()

        async def restart():
            async with self._server_up[lock], self._record(name, hits_turns=lock == "database"):
                server.kill()
                killed.set()
                await asyncio.to_thread(server.start)

        self._in_background(restart())
        await killed.wait()

    async def _pause_host(self, dice):
        host = await self._one_of(lambda: [h for h in self._hosts if h.role], dice.random())
        name = {LEADS: "connector", STANDS_BY: "standby", WORKS: "worker"}.get(host.role, "")
        host.hands_off = True
        async with self._record(f"{name} paused", is_kill=False, hits_turns=name == "worker"):
            host.life.signal(signal.SIGSTOP)
            await asyncio.sleep(dice.uniform(0, 7))  # some outlast the lease and `lost_after`
            host.life.signal(signal.SIGCONT)
        host.hands_off = False

    async def _pause_database(self, dice):
        recorded = self._record("database paused", is_kill=False, hits_turns=True)
        async with self._server_up["database"], recorded:
            self._database.pause()
            await asyncio.sleep(dice.uniform(0, 5))
            self._database.resume()


async def _if_in_time(upset):
    with suppress(TimeoutError):
        await upset
