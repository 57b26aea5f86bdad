"""Processes that a test's agent starts, and that must not be left behind."""

import asyncio
import os
import shlex
import sys
from contextlib import suppress
from typing import Self

import psutil

PROGRAM = """
import os, signal, socket, sys
if "own-session" in sys.argv and os.getsid(0) != os.getpid():
    if os.fork():
        sys.exit(os.wait()[1] if "waited-for" in sys.argv else 0)
    os.setsid()
if "stubborn" in sys.argv:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
line = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
line.sendall(b"%d\\n" % os.getpid())
line.recv(1)
"""


class Orphan:
    def __init__(self, pid: int, reader: asyncio.StreamReader) -> None:
        self.process = psutil.Process(pid)
        self._reader = reader

    @property
    def alive(self) -> bool:
        with suppress(psutil.NoSuchProcess):
            return self.process.is_running() and self.process.status() != psutil.STATUS_ZOMBIE
        return False

    async def ended(self) -> None:
        await asyncio.wait_for(self._reader.read(), 60)

    def leader(self, below: int | None = None) -> psutil.Process:
        """Its oldest ancestor under the process `below`: the agent whose tool it is."""
        family = [self.process, *self.process.parents()]
        return next(each for each in family if each.ppid() == (below or os.getpid()))


class Orphans:
    """Makes commands whose processes report to us, then wait to be killed or for the test's end."""

    async def __aenter__(self) -> Self:
        self._arrivals: asyncio.Queue[Orphan] = asyncio.Queue()
        self._lines: list[asyncio.StreamWriter] = []
        self._server = await asyncio.start_server(self._greet, "127.0.0.1", 0)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        for line in self._lines:
            line.close()

    def command(self, *habits: str) -> str:
        """A shell command. Its habits may be "stubborn", "own-session" and "waited-for"."""
        port = self._server.sockets[0].getsockname()[1]
        return shlex.join([sys.executable, "-ISc", PROGRAM, str(port), *habits])

    async def next(self) -> Orphan:
        return await asyncio.wait_for(self._arrivals.get(), 60)

    async def _greet(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._lines.append(writer)
        self._arrivals.put_nowait(Orphan(int(await reader.readline()), reader))
