"""One chaos run: set the scene, inject the faults, let it settle, and judge."""

import asyncio
import signal
import time
from collections import Counter, defaultdict
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from connector.ledger.tables import requests
from tests.chaos import judge
from tests.chaos.agents import Agents, Moments
from tests.chaos.faults import Fault, Faults
from tests.chaos.hits import Hits, in_true_time
from tests.chaos.hosts import LEADS, Host, operator_for
from tests.chaos.people import People
from tests.chaos.proxy import Proxy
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
_OWED = (judge.LOST, judge.HALF_WRITTEN, judge.STANDING)
_PATIENCE = 90  # seconds without one more answer, before what is missing counts as lost


@dataclass(frozen=True)
class Plan:
    folder: Path
    seed: int
    kills: int
    chats: tuple[str, ...] = USUAL_CHATS
    cluster: bool = False
    sandbox: bool = False
    steering: bool = False
    only_kills: bool = False
    minutes: float = float("inf")  # after which it injects no more, whatever the count


@dataclass(frozen=True)
class Scene:
    """All that a fault can be aimed at."""

    worlds: dict
    proxies: dict[str, Proxy]
    database: postgres.Server | None
    agents: Agents
    hosts: list[Host]
    # Held by whoever takes a thing down, or needs it up: a chat, "database", a host's disk.
    server_up: dict = field(default_factory=lambda: defaultdict(asyncio.Lock))


@dataclass(frozen=True)
class Result:
    verdict: judge.Verdict
    mentions: list[judge.Mention]
    faults: list[Fault]
    turns_hit: int
    replies: list[judge.Reply]
    unheard_reactions: Counter
    seconds: float


async def run(plan, progress=lambda text: None):
    async with AsyncExitStack() as stack:
        moments = Moments()
        worlds = {name: await stack.enter_async_context(WORLDS[name]()) for name in plan.chats}
        database = stack.enter_context(postgres.Server()) if plan.cluster else None
        kind = SandboxedAgents if plan.sandbox else Agents
        agents = stack.enter_context(kind(plan.folder, moments, steerable=plan.steering))
        proxies = {
            name: await stack.enter_async_context(Proxy(world.settings).serving())
            for name, world in worlds.items()
        }
        scene = Scene(worlds, proxies, database, agents, [])
        for host in _hosts(plan.folder, scene):
            scene.hosts.append(await stack.enter_async_context(aclosing(host)))
        return await _Run(plan, scene, moments, progress).play()


def _hosts(folder, scene):
    def operator(name, concurrency, **settings):
        agent = scene.agents.settings | {"concurrency": concurrency}
        cast = scene.worlds.values(), scene.agents, scene.proxies
        return operator_for(folder / name, *cast, agent=agent, **settings)

    if scene.database is None:
        yield Host("connector", operator("run", 6), "run")
        return
    database = scene.database.new_database()
    commands = {f"run{n}": ("run", "--standby") for n in (1, 2)}
    commands |= {f"worker{n + 1}": ("worker",) for n in range(_WORKERS)}
    for name, command in commands.items():
        cluster = {"host": name, "lease": 2, "lost_after": 4}
        yield Host(name, operator(name, 2, cluster=cluster, database=database), *command)


class _Run:
    def __init__(self, plan, scene, moments, progress):
        self._plan = plan
        self._worlds = scene.worlds
        self._agents = scene.agents
        self._hosts = scene.hosts
        self._server_up = scene.server_up
        self._began = time.monotonic()
        self._moments = moments
        self._progress = progress
        self._people = People(scene.agents, moments)
        self._tasks = asyncio.TaskGroup()
        self._faults = Faults(scene, self._people, self._tasks)

    async def play(self):
        async with self._tasks as tasks:
            keepers = [tasks.create_task(host.keep_up()) for host in self._hosts]
            for name, world in self._worlds.items() if self._plan.steering else ():
                dice = Random(f"{self._plan.seed} {name} replies")
                answering = self._people.keep_answering(world, dice, self._server_up[name])
                keepers.append(tasks.create_task(answering))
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
                    world, Random(f"{plan.seed} {name}"), pause, self._server_up[name], enough
                )
            )
            for name, world in self._worlds.items()
        ]
        dice = Random(plan.seed)
        deadline = time.monotonic() + 60 * plan.minutes
        for goal in [*range(25, plan.kills, 25), plan.kills]:
            if time.monotonic() > deadline:
                break
            while faults.kills < goal and time.monotonic() < deadline:
                await faults.inject(dice, self._moments, only_kills=plan.only_kills)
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
            now_owed = [verdict.violations[kind] for kind in _OWED]
            if now_owed != owed:
                owed, since = now_owed, time.monotonic()
            if not any(owed) or time.monotonic() > since + _PATIENCE:
                return verdict
            await asyncio.sleep(0.25 + len(self._people.mentions) / 500)

    async def _leftovers(self):
        """While the connector still runs: a clean shutdown would tidy them away."""
        with suppress(TimeoutError):
            await eventually(lambda: not self._agents.processes(), 10)
        return [repr(process) for process in self._agents.processes()]

    async def _verdict(self):
        posts = {name: await world.posts() for name, world in self._worlds.items()}
        return judge.judge(self._people.mentions, posts, self._causes()[0], self._people.replies)

    def _causes(self):
        """Also counts the turns cut short. Only the ledger knows when each ran, and for whom."""
        said = {(each.chat, each.message_id): each for each in self._people.mentions}
        clocks, faults = [host.clock for host in self._hosts], self._faults.injected
        jobs, battered, steered_into, turns = {}, set(), {}, 0
        with self._hosts[0].operator.ledger() as ledger, ledger.read() as tx:
            for request in list(requests.listed(tx)):
                mention = said.get((request.chat, request.message_id))
                job, at = (mention.job, mention.at) if mention else (judge.NO_JOB, 0)
                histories = in_true_time(requests.history(tx, request), clocks, at)
                hits = [Hits.of(job, history, faults) for history in histories]
                jobs[request.id] = job
                turns += hits[0].turns
                if any(each.justify_giving_up for each in hits):
                    battered.add(job)
                if mention and request.steered_into:
                    steered_into[job] = request.steered_into
        return judge.Causes(battered, {job: jobs[id] for job, id in steered_into.items()}), turns

    async def _result(self, left):
        verdict, agents, mentions = await self._verdict(), self._agents, self._people.mentions
        replies = self._people.replies
        # A paused worker cannot end its agent, so only one host can promise this.
        beside = [] if self._plan.cluster else agents.beside
        judge.judge_turns(verdict, mentions, agents.started, beside, replies)
        judge.judge_questions(verdict, mentions, replies, agents.asked, agents.approved)
        verdict.violations[judge.LEFT] += left or map(repr, agents.processes())
        for host in self._hosts:
            crashed = [log for log in host.logs if b"Traceback" in log.read_bytes()]
            verdict.violations[judge.CRASHES] += [f"a traceback in {log}" for log in crashed]
            # In a cluster it is right to exit: when deposed, or started without a database.
            verdict.violations[judge.CRASHES] += [] if self._plan.cluster else host.own_exits
        unheard, seconds = +self._people.unheard_reactions, time.monotonic() - self._began
        _, turns_hit = self._causes()
        faults = self._faults.injected
        return Result(verdict, mentions, faults, turns_hit, replies, unheard, seconds)
