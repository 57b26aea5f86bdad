"""The real `connector` command, in processes of its own, as an operator runs it."""

import asyncio
import contextlib
import json
import os
import signal
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from connector.clock import Clock
from connector.config.sources import Sources
from connector.ledger.engine.ledger import Ledger
from connector.ledger.tables import requests
from tests.support.forks import fork

PATIENCE = 60  # seconds; only a failing test waits this long


def toml(value):
    """A configuration file's text, from a dict."""

    def inline(each):
        if isinstance(each, dict):
            return "{" + ", ".join(f"{json.dumps(k)} = {inline(v)}" for k, v in each.items()) + "}"
        if isinstance(each, list | tuple):
            return "[" + ", ".join(map(inline, each)) + "]"
        return json.dumps(each, default=str, ensure_ascii=False)

    return "".join(f"{key} = {inline(each)}\n" for key, each in value.items())


async def eventually(condition, patience=PATIENCE, every=0.02):
    """Poll until `condition()` is true, and return it. For what another process does silently."""
    async with asyncio.timeout(patience):
        while True:
            value = condition()
            if value := await value if asyncio.iscoroutine(value) else value:
                return value
            await asyncio.sleep(every)


@dataclass
class Done:
    code: int
    out: str
    err: str

    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


class Running:
    """A long-lived command, leading its own process group, and its log."""

    def __init__(self, process):
        self.process = process
        self.pid = process.pid
        self.log = ""
        self._grew = asyncio.Event()
        self._reader = asyncio.create_task(self._read())

    async def _read(self):
        while chunk := await self.process.stderr.read(1 << 16):
            self.log += chunk.decode(errors="replace")
            self._grew.set()
        self._grew.set()

    async def logged(self, text, times=1):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE):
                while self.log.count(text) < times and not self._reader.done():
                    self._grew.clear()
                    await self._grew.wait()
        assert self.log.count(text) >= times, f"never logged {text!r}:\n{self.log[-5000:]}"

    async def stop(self, how=signal.SIGTERM, *, group=False):
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                (os.killpg if group else os.kill)(self.pid, how)
        return await self.ended()

    async def kill(self, *, group=False):
        return await self.stop(signal.SIGKILL, group=group)

    async def ended(self):
        await eventually(lambda: self.process.returncode is not None)
        await asyncio.wait([self._reader], timeout=1)  # a child that lives on may hold the pipe
        return self.process.returncode


class Operator:
    """One person's machine: a home, a configuration, a state folder, and little environment."""

    def __init__(self, folder):
        self.home = folder / "home"
        self.home.mkdir(parents=True, exist_ok=True)
        self.config = folder / "config.toml"
        self.state_dir = folder / "state"
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "USER": "ana",
            "LANG": "C.UTF-8",
            "CONNECTOR_CONFIG": str(self.config),
        }
        self._started = []
        self.configure()

    def configure(self, **settings):
        settings = {"state_dir": self.state_dir, "console": {"port": 0}} | settings
        self.config.write_text(toml(settings))

    async def spawn(self, *args, program=("-m", "connector")):
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, *program, *map(str, args)),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            env=self.env,
            cwd=self.home,
            start_new_session=True,
        )
        self._started.append(process)
        return process

    async def command(self, *args, stdin=""):
        process = await self.spawn(*args)
        async with asyncio.timeout(PATIENCE):
            out, err = await process.communicate(stdin.encode())
        assert b"Traceback" not in err, err.decode()
        return Done(process.returncode, out.decode(), err.decode())

    async def start(self, *args, command="run", ready="connector: running", **options):
        running = Running(await self.spawn(command, *args, **options))
        if ready:
            await running.logged(ready)
        return running

    def ledger(self):
        return Ledger.open(Sources(self.config).locations().ledger, Clock())

    def requests(self):
        with self.ledger() as ledger, ledger.read() as tx:
            return list(requests.listed(tx))

    async def states(self, *expected):
        """Wait until the requests' states, or reasons once closed, are these."""

        def fates():
            return tuple(request.reason or request.state for request in self.requests())

        with contextlib.suppress(TimeoutError):
            await eventually(lambda: fates() == expected)
            return
        assert fates() == expected

    async def aclose(self):
        for process in self._started:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        await eventually(lambda: all(each.returncode is not None for each in self._started))


class QuickOperator(Operator):
    """Its short commands are forked, unless a PYTHON* variable calls for a new interpreter."""

    async def command(self, *args, stdin=""):
        if any(name.startswith("PYTHON") for name in self.env):
            return await super().command(*args, stdin=stdin)
        with tempfile.TemporaryDirectory() as folder:
            given, out, err = (Path(folder, name) for name in ("in", "out", "err"))
            given.write_text(stdin)
            child = fork(self, args, stdin=given, stdout=out, stderr=err)
            try:
                await eventually(lambda: child.exitcode is not None)
            finally:
                child.kill()
            done = Done(child.exitcode, out.read_bytes().decode(), err.read_bytes().decode())
        assert "Traceback" not in done.err, done.err
        return done


@pytest.fixture
async def operator(tmp_path):
    async with contextlib.aclosing(QuickOperator(tmp_path)) as made:
        yield made
