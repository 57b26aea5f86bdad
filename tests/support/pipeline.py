"""Every stage running in this process, between a fake chat and a fake agent, on a fake clock."""

import asyncio
import contextlib
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from connector.agents import SharedFolder
from connector.app import timers
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.tables import requests, runs
from connector.pipeline.service import Service, with_abilities
from connector.pipeline.turns import recovery
from connector.pipeline.turns.runner import Resources, Runner
from connector.rules.secrets import Secrets
from connector.testing import FakeAgent, FakeChat
from tests.support.steps import CHAT, POLICY, Steps


class Watched(AsyncLedger):
    """Counts transactions, so that a test can tell when the stages have come to rest."""

    begun = 0

    async def read(self, *args, **more):
        self.begun += 1
        return await super().read(*args, **more)

    async def write(self, *args, **more):
        self.begun += 1
        return await super().write(*args, **more)


class Inline(ThreadPoolExecutor):
    """Runs `asyncio.to_thread`'s work at once, since `settle` cannot see into another thread."""

    def submit(self, work, *args):
        done = Future()
        try:
            done.set_result(work(*args))
        except Exception as error:
            done.set_exception(error)
        return done


async def on_the_clock(clock, job):
    """Run a periodic job as the scheduler would, but by a fake clock."""
    while True:
        await job.work()
        await clock.sleep(job.every - clock.now().timestamp() % job.every)


class Pipeline:
    def __init__(self, ledger, state_dir):
        self.steps = Steps(ledger, state_dir)
        self.clock = ledger.clock
        self.ledger = Watched(ledger)
        self.chat = FakeChat(self.clock)
        self.chats = {CHAT: self.chat}
        self.agent = FakeAgent()
        self.policy = replace(POLICY, follow_ups=frozenset({CHAT}))
        self.concurrency = 4
        self.pressure = None
        self.credentials = {}
        self.secrets = Secrets()
        self.pulses = []
        self.task = None

    async def start(self, **changes):
        asyncio.get_running_loop().set_default_executor(Inline())
        self.policy = replace(self.policy, **changes)
        policy = with_abilities(self.policy, self.chats)
        run = self.steps.do(recovery.start_run, self.clock.now(), runs.Process("here", 1), policy)
        if not self.ledger.blocking.database.lease:
            assert await self.ledger.try_lead()
            self.ledger.fence(run)
        resources = Resources(
            self.steps.site,
            lambda names: (self.agent, SharedFolder(self.steps.site.state_dir)),
            self.credentials.get,
            self.concurrency,
            lambda: self.pressure,
        )

        service = Service(self.ledger, self.chats, self.secrets, self.steps.site.state_dir)

        async def pulse():
            self.pulses.append(service.stalled_chats())

        async def run():
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(service.run())
                tasks.create_task(Runner(self.ledger, resources).run())
                for job in (timers.Job(2, pulse), *timers.upkeep(self.ledger, service)):
                    tasks.create_task(on_the_clock(self.clock, job))

        self.task = asyncio.create_task(run())
        await self.settle()

    async def crash(self):
        task, self.task = self.task, None
        if task:
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await task

    async def settle(self):
        """Wait until every stage waits for the clock, the chat or the agent."""
        quiet = 0
        while quiet < 2:
            before = self.ledger.begun
            with self.ledger.wakeup("settled") as echo:  # notifications arrive in order
                await self.ledger.write(lambda tx: tx.notify("settled"))
                await echo.wait()
            for _ in range(20):
                await asyncio.sleep(0)
            quiet = quiet + 1 if self.ledger.begun == before + 1 else 0
            if self.task and self.task.done():
                task, self.task = self.task, None
                task.result()

    async def wait(self, seconds, steps=1):
        await self.settle()
        for _ in range(steps):
            self.clock.advance(seconds / steps)
            await self.settle()

    async def say(self, text="hello", *, thread=None, **more):
        """The request that it became, if any."""
        self.clock.advance(0.001)
        opens = not any(getattr(event, "thread", "") == thread for event in self.chat.events)
        message = self.steps.message(text, thread=thread, opens_thread=opens, **more)
        self.chat.add(message)
        await self.settle()
        return self.steps.do(requests.by_message, CHAT, message.channel, message.message_id)

    async def end(self, outcome, call=-1):
        self.agent.calls[call].end(outcome)
        await self.settle()

    async def do(self, step, *args):
        result = self.steps.do(step, *args)
        await self.settle()
        return result

    def fate(self, request):
        return self.steps.fate(request)

    async def aclose(self):
        try:
            await self.crash()
        finally:
            self.ledger.close()
