"""One chaos run: set the scene, inject the faults, let it settle, and judge."""

import asyncio
import signal
import time
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random

from connector.ledger.tables import requests
from tests.chaos import judge
from tests.chaos.agents import Agents, Moments
from tests.chaos.faults import Fault, Faults
from tests.chaos.hits import Hits
from tests.chaos.hosts import LEADS, Host, operator_for
from tests.chaos.people import People
from tests.chaos.sandboxed import SandboxedAgents
from tests.support import postgres
from tests.support.basecamp import basecamp_world
from tests.support.discord import discord_world
from tests.support.gitea.world import gitea_world
from tests.support.matrix import matrix_world
from tests.support.process import eventually
from tests.support.slack import slack_world

WORLDS = {
    "matrix": matrix_world,
    "slack": slack_world,
    "basecamp": lambda: basecamp_world(lag=0.5, poll=1),
    "discord": discord_world,
    "gitea": gitea_world,
}
USUAL_CHATS = ("matrix", "slack", "basecamp")
_MENTIONS_PER_SECOND = 3
_WORKERS = 3
_PATIENCE = 90  # seconds without one more answer, before what is missing counts as lost


@dataclass(frozen=True)
class Plan:
    folder: Path
    seed: int
    kills: int
    chats: tuple[str, ...] = USUAL_CHATS
    cluster: bool = False
    sandbox: bool = False


@dataclass(frozen=True)
class Result:
    verdict: judge.Verdict
    mentions: list[judge.Mention]
    faults: list[Fault]
    turns_hit: int


async def run(plan, progress=lambda text: None):
    async with AsyncExitStack() as stack:
        moments = Moments()
        worlds = {name: await stack.enter_async_context(WORLDS[name]()) for name in plan.chats}
        database = stack.enter_context(postgres.Server()) if plan.cluster else None
        kind = SandboxedAgents if plan.sandbox else Agents
        agents = stack.enter_context(kind(plan.folder, moments))
        hosts = [
            await stack.enter_async_context(aclosing(host))
            for host in _hosts(plan.folder, worlds.values(), agents, database)
        ]
        return await _Run(plan, worlds, database, agents, hosts, moments, progress).play()


def _hosts(folder, worlds, agents, database):
    if database is None:
        agent = agents.settings | {"concurrency": 6}
        yield Host("connector", operator_for(folder / "run", worlds, agents, agent=agent), "run")
        return
    shared = {"database": database.new_database(), "agent": agents.settings | {"concurrency": 2}}
    commands = {f"run{n}": ("run", "--standby") for n in (1, 2)}
    commands |= {f"worker{n + 1}": ("worker",) for n in range(_WORKERS)}
    for name, command in commands.items():
        cluster = {"host": name, "lease": 2, "lost_after": 4}
        operator = operator_for(folder / name, worlds, agents, cluster=cluster, **shared)
        yield Host(name, operator, *command)


class _Run:
    def __init__(self, plan, worlds, database, agents, hosts, moments, progress):
        self._plan = plan
        self._worlds = worlds
        self._agents = agents
        self._hosts = hosts
        self._moments = moments
        self._progress = progress
        self._people = People(agents, moments)
        self._tasks = asyncio.TaskGroup()
        self._faults = Faults(hosts, agents, worlds, database, self._tasks)

    async def play(self):
        async with self._tasks as tasks:
            keepers = [tasks.create_task(host.keep_up()) for host in self._hosts]
            await self._leader()
            await self._storm()
            self._progress("letting it settle, with no further restart")
            if (await self._settled()).is_clean:
                await self._last_round()
            left = await self._leftovers()
            for keeper in keepers:
                keeper.cancel()
        await asyncio.gather(*(host.end(signal.SIGTERM) for host in self._hosts))
        return await self._result(left)

    async def _leader(self):
        return await eventually(lambda: next((h for h in self._hosts if h.role == LEADS), None))

    async def _storm(self):
        plan, faults, enough = self._plan, self._faults, asyncio.Event()
        pause = len(self._worlds) / _MENTIONS_PER_SECOND
        talk = [
            self._tasks.create_task(
                self._people.keep_talking(
                    world, Random(f"{plan.seed} {name}"), pause, faults.server_up[name], enough
                )
            )
            for name, world in self._worlds.items()
        ]
        dice = Random(plan.seed)
        for goal in [*range(25, plan.kills, 25), plan.kills]:
            while faults.kills < goal:
                await faults.inject(dice, self._moments)
            said, turns = len(self._people.mentions), len(self._agents.started)
            self._progress(f"{faults.kills} kills, {said} messages, {turns} agents started")
        enough.set()
        await asyncio.gather(*talk, faults.abate())

    async def _last_round(self):
        """What a restart would post again is in the chat before these are answered."""
        await (await self._leader()).end(signal.SIGTERM)
        for world in self._worlds.values():
            await self._people.say(world, "quick")
        await self._settled()

    async def _settled(self):
        """The verdict, once nothing more is owed or nothing has come for a long while."""
        owed, since = None, time.monotonic()
        while True:
            verdict = await self._verdict()
            now_owed = verdict.violations[judge.LOST] + verdict.violations[judge.HALF_WRITTEN]
            if now_owed != owed:
                owed, since = now_owed, time.monotonic()
            if not owed or time.monotonic() > since + _PATIENCE:
                return verdict
            await asyncio.sleep(0.25 + len(self._people.mentions) / 500)

    async def _leftovers(self):
        """While the connector still runs: a clean shutdown would tidy them away."""
        with suppress(TimeoutError):
            await eventually(lambda: not self._agents.processes(), 10)
        return [repr(process) for process in self._agents.processes()]

    async def _verdict(self):
        posts = {name: await world.posts() for name, world in self._worlds.items()}
        battered = {job for job, hits in self._hits().items() if hits.justify_giving_up}
        return judge.judge(self._people.mentions, posts, battered)

    def _hits(self):
        """What the faults did to each job. Only the ledger knows when its attempts ran."""
        jobs = {(each.chat, each.message_id): each.job for each in self._people.mentions}
        hits = {}
        with self._hosts[0].operator.ledger() as ledger, ledger.read() as tx:
            for request in list(requests.listed(tx)):
                job = jobs.get((request.chat, request.message_id))
                hits[job] = Hits.of(job, requests.history(tx, request), self._faults.injected)
        return hits

    async def _result(self, left):
        verdict, agents, mentions = await self._verdict(), self._agents, self._people.mentions
        # A paused worker cannot end its agent, so only one host can promise this.
        beside = [] if self._plan.cluster else agents.beside
        judge.judge_turns(verdict, mentions, agents.started, beside)
        verdict.violations[judge.LEFT] += left or map(repr, agents.processes())
        for host in self._hosts:
            if "Traceback" in host.log.read_text():
                verdict.violations[judge.CRASHES].append(f"a traceback in {host.log}")
            # In a cluster it is right to exit: when deposed, or started without a database.
            verdict.violations[judge.CRASHES] += [] if self._plan.cluster else host.own_exits
        turns_hit = sum(hits.turns for hits in self._hits().values())
        return Result(verdict, mentions, self._faults.injected, turns_hit)
