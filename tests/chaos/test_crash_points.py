"""A crash at each step between reading a mention and recording its reply."""

import asyncio
import re
import signal
import sqlite3
from contextlib import aclosing, asynccontextmanager, closing, suppress
from functools import partial
from random import Random

import pytest

from tests.chaos import steps
from tests.chaos.agents import Agents, Moments
from tests.chaos.forked import Forked
from tests.chaos.hosts import LEADS, operator_for
from tests.chaos.judge import judge, judge_questions
from tests.chaos.people import People
from tests.chaos.run import WORLDS
from tests.support.matrix import matrix_world
from tests.support.process import eventually

pytestmark = pytest.mark.slow


def around(*names):
    return [f"{when} {name}" for name in names for when in ("before", "after")]


def after_each(steps):
    """To die before a step leaves much the same as after the one before, at twice the cost."""
    return [step for step in steps if step.startswith("after")]


QUICK = around(
    "commit queued",
    "commit briefing.begin",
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
STEERED = around(
    "commit attempts.remember", "commit threads.update", "commit steered", "commit heard"
)
ASKED = around(
    "commit asked",
    "send question",
    "commit question posted",
    "commit granted",
    "edit question",
    "commit stub posted",
)
# Steps of the start itself, which a mention that comes at once can overtake.
STARTING = around("commit catch_up.release", "commit admission.hand_off_admitted")
# The agent of a streamed turn waits at each gate, which opens after these steps.
GATES = {
    "gate1": ["after commit draft posted", "after commit reactions.done"],
    "gate2": ["after edit draft"],
}
OWED = """
SELECT count(*) + (SELECT count(due_at) FROM posts) FROM requests
WHERE state NOT IN ('answered', 'closed')
"""


class Scene:
    """One connector after another, on the same state and in the same room."""

    def __init__(self, folder, world, agents, streamed):
        self.world = world
        self._agents = agents
        self._streamed = streamed
        self.people = People(agents, Moments())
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
        return set(taken[taken.index("before commit queued") :]) - {*STARTING}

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
        connector, home, say = self._connector, self._operator.home, self.people.say
        kind, mark = "gated" if self._streamed else "quick", len(connector.log)
        for gate in GATES:
            (home / gate).unlink(missing_ok=True)
        opener = await say(self.world, kind, by="ben", mention=False)
        await say(self.world, kind, thread=opener.thread)
        for gate, awaited in GATES.items() if self._streamed else ():
            for step in awaited:
                await eventually(lambda s=step: connector.code or s in connector.log[mark:])
            (home / gate).touch()

    async def _assert_one_answer_each(self, step):
        asked = sum(mention.admitted for mention in self.people.mentions)
        file = self._operator.state_dir / "ledger.db"
        people, agents = self.people, self._agents

        async def look():
            posts = {self.world.name: await self.world.posts()}
            return judge(people.mentions, posts, replies=people.replies)

        async def is_settled():
            return ledger.execute(OWED).fetchone() == (0,) and (await look()).answers == asked

        with closing(sqlite3.connect(file)) as ledger, suppress(TimeoutError):
            await eventually(is_settled)
        verdict = await look()
        judge_questions(verdict, people.mentions, people.replies, agents.asked, agents.approved)
        assert verdict.is_clean, (step, verdict)
        assert verdict.answers == asked, step
        assert self._agents.beside == [], step
        await eventually(lambda: not self._agents.processes())


class SteeredScene(Scene):
    async def _ask(self):
        """The agent works until it has been told of a second job."""
        earlier_turns = len(self._agents.started)
        first = await self.people.say(self.world, "gated")
        await eventually(lambda: self._connector.code or self._agents.started[earlier_turns:])
        await self.people.say(self.world, "quick", thread=first.thread)


class AskingScene(Scene):
    async def _ask(self):
        await self.people.say(self.world, "asking")

    @asynccontextmanager
    async def replying(self, how):
        replies = self.people.keep_answering(self.world, Random(1), asyncio.Lock(), {how: 1})
        task = asyncio.create_task(replies)
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])


@asynccontextmanager
async def scene_in(folder, opening, kind=Scene, *, streamed=False):
    async with opening as world:
        with Agents(folder, steerable=kind is not Scene) as agents:
            async with aclosing(kind(folder, world, agents, streamed)) as scene:
                await scene.start()
                yield scene


async def test_a_crash_at_each_step_of_a_quick_turn(tmp_path, synapse):
    async with scene_in(tmp_path, matrix_world(synapse)) as scene:
        for step in QUICK:
            turns = await scene.crash_at(step)
            assert turns == (2 if step == "before commit answered" else 1), step

        assert await scene.rehearse() <= {*QUICK, *STREAMED}


async def test_a_crash_at_each_further_step_of_a_streamed_turn(tmp_path, synapse):
    async with scene_in(tmp_path, matrix_world(synapse), streamed=True) as scene:
        for step in after_each(STREAMED):
            await scene.crash_at(step)

        assert await scene.rehearse() <= {*QUICK, *STREAMED}


async def test_a_crash_at_each_further_step_of_a_steered_turn(tmp_path):
    async with scene_in(tmp_path, WORLDS["slack"](), SteeredScene) as scene:
        assert await scene.rehearse() <= {*QUICK, *STREAMED, *STEERED}

        for step in after_each(STEERED):
            await scene.crash_at(step)


async def test_a_crash_at_each_step_of_a_question(tmp_path, synapse):
    async with scene_in(tmp_path, matrix_world(synapse), AskingScene) as scene:
        async with scene.replying("yes"):
            assert await scene.rehearse() <= {*QUICK, *STREAMED, *STEERED, *ASKED}

            for step in after_each(ASKED):
                await scene.crash_at(step)
        async with scene.replying("👍"):
            await scene.crash_at("before commit granted")


async def test_a_boost_answers_a_question_whose_post_is_in_doubt(tmp_path):
    async with scene_in(tmp_path, WORLDS["basecamp"](), AskingScene) as scene:
        scene.world.server.lose_response("POST .*/comments")
        async with scene.replying("👍"):
            await scene.rehearse()

        assert [reply.is_reaction for reply in scene.people.replies] == [True]


@pytest.mark.parametrize("chat", ["slack", "basecamp"])
@pytest.mark.parametrize("step", ["after send answer", "after send draft"])
async def test_a_crash_after_a_send_where_there_is_no_idempotency_key(tmp_path, chat, step):
    async with scene_in(tmp_path, WORLDS[chat](), streamed=step in STREAMED) as scene:
        await scene.crash_at(step)
