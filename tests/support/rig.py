"""Every stage running in this process, between a fake chat and a fake agent, on a fake clock."""

import asyncio
import contextlib
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from connector.agents import SharedFolder
from connector.ledger import requests, runs
from connector.ledger.threaded import ThreadedLedger
from connector.pipeline import recovery
from connector.pipeline.stages import Stages, with_abilities
from connector.pipeline.turns import Crew, Turns
from connector.rules.secrets import Secrets
from connector.testing import FakeAgent, FakeChat
from tests.support.desk import CHAT, POLICY, Desk


class Watched(ThreadedLedger):
    """Counts transactions, so that a test can tell when the stages have come to rest."""

    begun = 0

    async def read(self, *args, **more):
        self.begun += 1
        return await super().read(*args, **more)

    async def peek(self, *args, **more):
        self.begun += 1
        return await super().peek(*args, **more)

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


class Rig:
    def __init__(self, ledger, state_dir):
        self.desk = Desk(ledger, state_dir)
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
        self.desk.do(recovery.start_run, self.clock.now(), runs.Process("here", 1), policy)
        crew = Crew(
            self.desk.worker,
            lambda request: (self.agent, SharedFolder(self.desk.worker.state_dir)),
            self.credentials.get,
            self.concurrency,
            lambda: self.pressure,
        )

        async def run():
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(
                    Stages(self.ledger, self.chats, self.secrets).run(self.pulses.append)
                )
                tasks.create_task(Turns(self.ledger, crew).run())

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
            with self.ledger.wakeup("settled") as echo:  # rings arrive in order
                await self.ledger.write(lambda tx: tx.ring("settled"))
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
        message = self.desk.message(text, thread=thread, opens_thread=opens, **more)
        self.chat.add(message)
        await self.settle()
        return self.desk.do(requests.by_message, CHAT, message.channel, message.message_id)

    async def end(self, outcome, call=-1):
        self.agent.calls[call].end(outcome)
        await self.settle()

    async def do(self, step, *args):
        result = self.desk.do(step, *args)
        await self.settle()
        return result

    def fate(self, request):
        return self.desk.fate(request)

    async def aclose(self):
        try:
            await self.crash()
        finally:
            self.ledger.close()
