"""A run and its workers in this process, each with its own connections to a real PostgreSQL."""

import asyncio
from contextlib import AsyncExitStack, closing

import pytest
import sqlalchemy as sa

from connector.agents import SharedFolder
from connector.clock import Clock
from connector.cluster import roster
from connector.cluster.worker import Worker
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.ledger import Ledger
from connector.ledger.tables import runs
from connector.pipeline.service import Service, with_abilities
from connector.pipeline.turns import recovery
from connector.pipeline.turns.attempts import Site
from connector.pipeline.turns.runner import Resources
from connector.rules.secrets import Secrets
from connector.testing import FakeAgent, FakeChat
from tests.support.process import eventually
from tests.support.steps import CHAT, POLICY, Steps

LOST_AFTER = 0.5


class Hand:
    """One worker."""

    def __init__(self, ledger, site, concurrency):
        self.name = site.worker
        self.agent = FakeAgent()
        self.pressure = None
        self.stop, self.hurry = asyncio.Event(), asyncio.Event()
        at_work = self.agent, SharedFolder(site.state_dir)
        resources = Resources(site, lambda _: at_work, {}.get, concurrency, lambda: self.pressure)
        self.worker = Worker(ledger, resources, LOST_AFTER)

    async def call(self, number=1):
        await eventually(lambda: len(self.agent.calls) >= number)
        return self.agent.calls[number - 1]

    async def kill(self):
        self.task.cancel()
        await asyncio.wait([self.task])


class Cluster:
    def __init__(self, url, folder, opened):
        self._url, self._folder, self._opened = url, folder, opened
        self.steps = Steps(self.open().blocking, folder)
        self.chat = FakeChat(Clock())
        self.policy = with_abilities(POLICY, {CHAT: self.chat})

    def open(self, **options):
        blocking = self._opened.enter_context(Ledger.open(self._url, Clock(), **options))
        return self._opened.enter_context(closing(AsyncLedger(blocking)))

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
        self.spawn(Service(ledger, {CHAT: self.chat}, Secrets(), self._folder).run())
        self.spawn(roster.watch(ledger, lost_after))

    async def worker(self, name, host=None, concurrency=4):
        hand = Hand(self.open(), Site(host or name, self._folder / name, name), concurrency)
        hand.task = self.spawn(hand.worker.run(hand.stop, hand.hurry))
        await eventually(lambda: name in self.loads())
        return hand

    def loads(self):
        return {
            load.name: load.running for load in self.steps.do(lambda tx: tx.dispatcher.workers(tx))
        }

    def lose(self, hand):
        """What the run does after `lost_after`."""
        silence = sa.text(
            "UPDATE procrastinate_workers SET last_heartbeat = now() - interval '2 hours' "
            "WHERE id = (SELECT heartbeat_id FROM workers WHERE name = :name)"
        )
        with self.steps.ledger.write() as tx:
            tx.execute(silence, name=hand.name)
            assert roster.give_up_on_silent(tx, lost_after=3600) == [hand.name]

    def say(self, text, thread=None, **more):
        opens = all(event.thread != thread for event in self.chat.events)
        self.chat.add(self.steps.message(text, thread=thread, opens_thread=opens, **more))

    async def shows(self, text):
        return await eventually(lambda: next((t for t in self.chat.texts() if text in t), None))


@pytest.fixture
async def cluster(postgres_url, tmp_path):
    async with AsyncExitStack() as opened:
        yield Cluster(postgres_url, tmp_path, opened)
