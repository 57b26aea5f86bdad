"""A crash at each step between reading a mention and recording its reply."""

import re
import signal
import sqlite3
from contextlib import AsyncExitStack, aclosing, closing
from functools import partial

import pytest

from tests.chaos import steps
from tests.chaos.agents import Agents, Moments
from tests.chaos.forked import Forked
from tests.chaos.hosts import LEADS, operator_for
from tests.chaos.judge import judge
from tests.chaos.people import People
from tests.chaos.run import WORLDS
from tests.support.matrix import matrix_world
from tests.support.process import eventually


def around(*names):
    return [f"{when} {name}" for name in names for when in ("before", "after")]


QUICK = around(
    "commit queued",
    "commit briefing.store",
    "commit running",
    "commit answered",
    "send answer",
    "commit answer posted",
)
STREAMED = around(
    "react",
    "commit signals.done",
    "commit attempts.show",
    "send draft",
    "commit draft posted",
    "edit answer",
)
OWED = "SELECT 1 FROM posts WHERE due_at IS NOT NULL UNION SELECT 1 FROM requests WHERE state != ?"


class Scene:
    def __init__(self, folder, world, agents, stack):
        self._world = world
        self._agents = agents
        self._stack = stack
        self._people = People(agents, Moments())
        self._operator = operator_for(folder, [world], agents)

    async def start(self, *, dies_at=None, drafts=True):
        log, prepare = self._operator.home / "log", partial(steps.die_at, dies_at, drafts=drafts)
        connector = Forked(self._operator, "run", log=log, prepare=prepare)
        await self._stack.enter_async_context(aclosing(connector))
        await connector.logged(LEADS)
        return connector

    async def ask(self, *, streamed, dies_at=None):
        """In a thread that someone else began, so that the turn needs its history."""
        connector = await self.start(dies_at=dies_at, drafts=streamed)
        kind = "gated" if streamed else "quick"
        opener = await self._people.say(self._world, kind, by="ben", mention=False)
        await self._people.say(self._world, kind, thread=opener.thread)
        for step in ("after commit draft posted", "after commit signals.done") * streamed:
            await eventually(lambda step=step: connector.code or step in connector.log)
        (self._operator.home / "gate").touch()
        return connector

    async def crash(self, step, *, streamed):
        doomed = await self.ask(streamed=streamed, dies_at=step)
        assert await doomed.ended() == -signal.SIGKILL
        assert f"{steps.PREFIX}{step}\n" in doomed.log

    async def assert_a_restart_ends_in_one_answer(self):
        connector = await self.start()
        with closing(sqlite3.connect(self._operator.state_dir / "ledger.db")) as ledger:
            await eventually(lambda: ledger.execute("SELECT id FROM requests").fetchall())
            await eventually(lambda: not ledger.execute(OWED, ["answered"]).fetchall())
        connector.signal(signal.SIGTERM)
        assert await connector.ended() == 0
        verdict = judge(self._people.mentions, {self._world.name: await self._world.posts()})
        assert verdict.is_clean, verdict
        assert verdict.answers == 1
        assert self._agents.beside == []
        await eventually(lambda: not self._agents.processes())

    @property
    def turns(self):
        return len(self._agents.started)


@pytest.fixture
async def scene(request, tmp_path):
    chat = getattr(request, "param", "matrix")
    async with AsyncExitStack() as stack:
        on_synapse = chat == "matrix"
        opening = matrix_world(request.getfixturevalue("synapse")) if on_synapse else WORLDS[chat]()
        world = await stack.enter_async_context(opening)
        yield Scene(tmp_path, world, stack.enter_context(Agents(tmp_path)), stack)


@pytest.mark.parametrize("streamed", [False, True])
async def test_no_step_is_missing_from_the_lists(scene, streamed):
    connector = await scene.ask(streamed=streamed)
    await connector.logged(QUICK[-1])

    taken = set(re.findall(f"{steps.PREFIX}(.*)", connector.log))
    assert {*(STREAMED if streamed else QUICK)} <= taken <= {*QUICK, *STREAMED}


@pytest.mark.parametrize("step", QUICK)
async def test_a_crash_in_a_quick_turn(scene, step):
    await scene.crash(step, streamed=False)

    await scene.assert_a_restart_ends_in_one_answer()
    assert scene.turns == (2 if step == "before commit answered" else 1)


@pytest.mark.parametrize("step", STREAMED)
async def test_a_crash_in_a_streamed_turn(scene, step):
    await scene.crash(step, streamed=True)

    await scene.assert_a_restart_ends_in_one_answer()


@pytest.mark.parametrize("scene", ["slack", "basecamp"], indirect=True)
@pytest.mark.parametrize("step", ["after send answer", "after send draft"])
async def test_s18_a_crash_after_a_send_where_there_is_no_idempotency_key(scene, step):
    await scene.crash(step, streamed=step in STREAMED)

    await scene.assert_a_restart_ends_in_one_answer()
