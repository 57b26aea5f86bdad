"""The programs that are measured, each in a process of its own."""

import asyncio
import contextlib
import re
import sys
import time
from pathlib import Path

import psutil

from connector.ledger.engine.transaction import Topic
from connector.ledger.tables import local
from connector.reports import status
from connector.rules.request import UNFINISHED
from tests.support.process import Operator, eventually

PATIENCE = 120  # seconds


class Program:
    """Its environment is bare, so no setting of the caller's changes a figure."""

    def __init__(self, folder, *argv):
        self.operator = Operator(folder)
        self.argv = argv
        self.log = folder / "log"
        self._child = None

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self.stop()
        await self.operator.aclose()

    async def spawn(self):
        with self.log.open("wb") as log:
            self._child = await asyncio.create_subprocess_exec(
                *self.argv,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self.operator.env,
                cwd=self.operator.home,
                start_new_session=True,
            )
        self.process = psutil.Process(self._child.pid)

    async def stop(self):
        if self._child and self._child.returncode is None:
            self._child.terminate()
            try:
                await asyncio.wait_for(self._child.wait(), 10)
            except TimeoutError:
                self._child.kill()
                await self._child.wait()

    def check(self):
        if self._child.returncode is not None:
            raise RuntimeError(f"{self.argv} has ended:\n{self.log.read_text()[-3000:]}")

    def memory(self):
        """Resident bytes, with its children's."""
        total = self.process.memory_info().rss
        for child in self.process.children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                total += child.memory_info().rss
        return total

    def peak_memory(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024

    def cpu(self):
        """Seconds so far, without its children's."""
        return sum(self.process.cpu_times()[:2])

    async def cpu_share(self, seconds):
        before = self.cpu()
        await asyncio.sleep(seconds)
        return (self.cpu() - before) / seconds


class Connector(Program):
    """`connector run`, and people in its local chat."""

    def __init__(self, folder, **settings):
        super().__init__(folder, sys.executable, "-m", "connector", "run")
        self.operator.configure(**settings)
        self.ledger = self.operator.ledger()

    async def __aexit__(self, *_):
        await super().__aexit__()
        self.ledger.close()

    async def start(self):
        await self.spawn()
        await eventually(lambda: self.check() or "connector: running" in self.log.read_text())

    def say(self, senders, text="hello"):
        """A mention from each, in a thread of its own. Returns the last."""
        with self.ledger.write() as tx:
            return [local.say(tx, local.new_thread(), sender, text) for sender in senders][-1]

    async def ask(self, text="hello", expect="hello"):
        """Seconds from before Ana's mention is stored until she has read the answer."""
        return await asyncio.to_thread(self._ask, text, expect)

    def _ask(self, text, expect):
        started = time.perf_counter()
        said = self.say(["ana"], text)
        for _ in self.ledger.changes(Topic.REPLIES, at_least_every=1):
            with self.ledger.read() as tx:
                replies = local.history(tx, said.thread, before=2**31, most=2)[1:]
            if replies and expect in replies[0].text:
                return time.perf_counter() - started
            self.check()
            if time.perf_counter() > started + PATIENCE:
                break
        raise TimeoutError(f"expected {expect!r} and got {replies}")

    async def latencies(self, count):
        return [await self.ask() for _ in range(count)]

    @contextlib.asynccontextmanager
    async def bystander(self):
        """Ana asks again and again while the block runs. Yields the list of her waits."""
        waits, over = [], asyncio.Event()

        async def keep_asking():
            while not (waits and over.is_set()):
                waits.append(await self.ask())
                await asyncio.sleep(0.05)

        asking = asyncio.create_task(keep_asking())
        try:
            yield waits
        finally:
            over.set()
            await asking

    def status_of(self):
        with self.ledger.read() as tx:
            return status.status_of(tx, running=True)

    async def finished(self, count):
        """Wait until that many requests have ended and nothing is left to post."""
        while True:
            self.check()
            now = self.status_of()
            ended = sum(n for state, n in now.counts.items() if state not in UNFINISHED)
            if ended >= count and not now.unsent:
                return now
            await asyncio.sleep(0.1)

    async def command(self, *args, stdin=""):
        """Seconds that `connector ARGS` takes, and what it prints."""
        return await self.python("-m", "connector", *args, stdin=stdin)

    async def python(self, *args, stdin=""):
        started = time.perf_counter()
        process = await self.operator.spawn(*args, program=())
        out, err = await asyncio.wait_for(process.communicate(stdin.encode()), PATIENCE)
        if process.returncode:
            raise RuntimeError(f"{args} failed: {err.decode()}")
        return time.perf_counter() - started, out.decode()
