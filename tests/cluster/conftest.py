"""A run and its workers in this process, each with its own connections to a real PostgreSQL."""

import asyncio
from contextlib import AsyncExitStack, closing

import pytest

from connector.agents import SharedFolder
from connector.clock import Clock
from connector.cluster import roster
from connector.cluster.worker import Member
from connector.ledger import runs, workers
from connector.ledger.store import Ledger
from connector.ledger.threaded import ThreadedLedger
from connector.pipeline import recovery
from connector.pipeline.attempts import Worker
from connector.pipeline.stages import Stages, with_abilities
from connector.pipeline.turns import Crew
from connector.rules.secrets import Secrets
from connector.testing import FakeAgent, FakeChat
from tests.support.desk import CHAT, POLICY, Desk
from tests.support.process import eventually

LOST_AFTER = 0.5


class Hand:
    """One worker."""

    def __init__(self, ledger, worker, concurrency):
        self.name = worker.name
        self.agent = FakeAgent()
        self.pressure = None
        self.stop, self.hurry = asyncio.Event(), asyncio.Event()
        at_work = self.agent, SharedFolder(worker.state_dir)
        crew = Crew(worker, lambda _: at_work, {}.get, concurrency, lambda: self.pressure)
        self.member = Member(ledger, crew, LOST_AFTER)

    async def call(self, number=1):
        await eventually(lambda: len(self.agent.calls) >= number)
        return self.agent.calls[number - 1]

    async def kill(self):
        self.task.cancel()
        await asyncio.wait([self.task])


class Cluster:
    def __init__(self, url, folder, opened):
        self._url, self._folder, self._opened = url, folder, opened
        self.desk = Desk(self.open().blocking, folder)
        self.chat = FakeChat(Clock())
        self.policy = with_abilities(POLICY, {CHAT: self.chat})

    def open(self, **options):
        blocking = self._opened.enter_context(Ledger.open(self._url, Clock(), **options))
        return self._opened.enter_context(closing(ThreadedLedger(blocking)))

    def spawn(self, job):
        async def end():
            task.cancel()
            await asyncio.wait([task])
            assert task.cancelled() or not task.exception(), task.exception()

        task = asyncio.create_task(job)
        self._opened.push_async_callback(end)
        return task

    async def run(self, lost_after=60):
        ledger = self.open()
        await ledger.write(recovery.start_run, Clock().now(), runs.Process("hub", 1), self.policy)
        self.spawn(Stages(ledger, {CHAT: self.chat}, Secrets()).run(lambda stalled: None))
        self.spawn(roster.watch(ledger, lost_after))

    async def worker(self, name, host=None, concurrency=4):
        hand = Hand(self.open(), Worker(host or name, self._folder / name, name), concurrency)
        hand.task = self.spawn(hand.member.run(hand.stop, hand.hurry))
        await eventually(lambda: name in self.loads())
        return hand

    def loads(self):
        return {load.name: load.running for load in self.desk.do(workers.loads)}

    def lose(self, hand):
        """What the run does after `lost_after`."""
        self.desk.do(lambda tx: roster.give_up_on(tx, hand.name, workers.last_seen(tx)[hand.name]))

    def say(self, text, thread=None, **more):
        opens = all(event.thread != thread for event in self.chat.events)
        self.chat.add(self.desk.message(text, thread=thread, opens_thread=opens, **more))

    async def shows(self, text):
        return await eventually(lambda: next((t for t in self.chat.texts() if text in t), None))


@pytest.fixture
async def cluster(postgres_url, tmp_path):
    async with AsyncExitStack() as opened:
        yield Cluster(postgres_url, tmp_path, opened)
