"""A crash at each step between reading a mention and recording its reply."""

import re
import signal
import sqlite3
from contextlib import aclosing, asynccontextmanager, closing, suppress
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

pytestmark = pytest.mark.slow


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
    "commit reactions.done",
    "commit attempts.show",
    "send draft",
    "commit draft posted",
    "edit draft",
    "edit answer",
)
# The agent of a streamed turn waits at each gate, which opens after these steps.
GATES = {
    "gate1": ["after commit draft posted", "after commit reactions.done"],
    "gate2": ["after edit draft"],
}
DONE_AND_OWED = """
SELECT count(*), (SELECT count(due_at) FROM posts) FROM requests WHERE state = 'answered'
"""


class Scene:
    """One connector after another, on the same state and in the same room."""

    def __init__(self, folder, world, agents, streamed):
        self._world = world
        self._agents = agents
        self._streamed = streamed
        self._people = People(agents, Moments())
        self._operator = operator_for(folder, [world], agents)
        self._fatal = folder / "fatal"
        self._connector = None

    async def start(self):
        self._fatal.write_text("")
        wrap = partial(steps.wrap, self._fatal, drafts=self._streamed)
        self._connector = Forked(
            self._operator, "run", log=self._operator.home / "log", prepare=wrap
        )
        await self._connector.logged(LEADS)

    async def aclose(self):
        if self._connector:
            await self._connector.aclose()

    async def rehearse(self):
        """The steps of a request that meets no crash."""
        await self._ask()
        await self._assert_one_answer_each("no crash")
        taken = re.findall(f"{steps.PREFIX}(.*)", self._connector.log)
        return set(taken[taken.index(QUICK[0]) :])

    async def crash_at(self, step):
        """Returns how many times the agent ran."""
        earlier_turns = len(self._agents.started)
        self._fatal.write_text(step)
        await self._ask()
        assert await self._connector.ended() == -signal.SIGKILL
        assert f"{steps.PREFIX}{step}\n" in self._connector.log
        await self.start()
        await self._assert_one_answer_each(step)
        return len(self._agents.started) - earlier_turns

    async def _ask(self):
        """In a thread that someone else began, so that the turn needs its history."""
        connector, home, say = self._connector, self._operator.home, self._people.say
        kind, mark = "gated" if self._streamed else "quick", len(connector.log)
        for gate in GATES:
            (home / gate).unlink(missing_ok=True)
        opener = await say(self._world, kind, by="ben", mention=False)
        await say(self._world, kind, thread=opener.thread)
        for gate, awaited in GATES.items() if self._streamed else ():
            for step in awaited:
                await eventually(lambda s=step: connector.code or s in connector.log[mark:])
            (home / gate).touch()

    async def _assert_one_answer_each(self, step):
        asked = sum(mention.admitted for mention in self._people.mentions)
        file = self._operator.state_dir / "ledger.db"
        with closing(sqlite3.connect(file)) as ledger, suppress(TimeoutError):
            await eventually(lambda: ledger.execute(DONE_AND_OWED).fetchone() == (asked, 0))
        verdict = judge(self._people.mentions, {self._world.name: await self._world.posts()})
        assert verdict.is_clean, (step, verdict)
        assert verdict.answers == asked, step
        assert self._agents.beside == [], step
        await eventually(lambda: not self._agents.processes())


@asynccontextmanager
async def scene_in(folder, opening, *, streamed):
    async with opening as world:
        with Agents(folder) as agents:
            async with aclosing(Scene(folder, world, agents, streamed)) as scene:
                await scene.start()
                yield scene


async def test_a_crash_at_each_step_of_a_quick_turn(tmp_path, synapse):
    async with scene_in(tmp_path, matrix_world(synapse), streamed=False) as scene:
        for step in QUICK:
            turns = await scene.crash_at(step)
            assert turns == (2 if step == "before commit answered" else 1), step

        assert await scene.rehearse() <= {*QUICK, *STREAMED}


async def test_a_crash_at_each_further_step_of_a_streamed_turn(tmp_path, synapse):
    async with scene_in(tmp_path, matrix_world(synapse), streamed=True) as scene:
        for step in STREAMED:
            await scene.crash_at(step)

        assert await scene.rehearse() <= {*QUICK, *STREAMED}


@pytest.mark.parametrize("chat", ["slack", "basecamp"])
@pytest.mark.parametrize("step", ["after send answer", "after send draft"])
async def test_a_crash_after_a_send_where_there_is_no_idempotency_key(tmp_path, chat, step):
    async with scene_in(tmp_path, WORLDS[chat](), streamed=step in STREAMED) as scene:
        await scene.crash_at(step)
