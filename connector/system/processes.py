"""Child processes that outlive neither their turn nor the connector.

Each scope has a random mark, and three things end what bears it:

- leaving the scope;
- its janitor, a sleeping shell in a session of its own, which wakes if our end of its pipe closes;
- the next start, if the janitor was killed too. The mark is the name of a file that we keep locked,
  so one that can be locked has a dead owner, however many workers share the folder.

The janitor module, and psutil with it, is imported only once there is a process to look after.
"""

import asyncio
import fcntl
import secrets
import subprocess
import sys
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path

from connector.system.linux import prefer_as_oom_victim

MAX_LINE = 64 << 20  # an agent may put a whole edited file in one line of JSON
KEPT_ERRORS = 2000  # bytes
DRAIN_SECONDS = 0.2


class Child(asyncio.subprocess.SubprocessStreamProtocol):
    """Unlike asyncio's `Process`, it reports its exit while a descendant still holds its pipes."""

    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader

    def __init__(self) -> None:
        super().__init__(MAX_LINE, asyncio.get_running_loop())
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()
        self._errors = b""

    @property
    def errors(self) -> str:
        """The end of its standard error."""
        return self._errors.decode(errors="replace").strip()

    @property
    def returncode(self) -> int | None:
        return self.transport.get_returncode()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self.transport = transport
        super().connection_made(transport)

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        if fd == 2 and isinstance(data, bytes):
            self._errors = (self._errors + data)[-KEPT_ERRORS:]
        else:
            super().pipe_data_received(fd, data)

    def process_exited(self) -> None:
        super().process_exited()
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.drained.set()


class Processes:
    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir / "processes"
        self._open: set[Path] = set()
        # Its own threads, so that a stop never waits behind other work.
        self._threads = ThreadPoolExecutor(64, "end-processes")

    async def end_leftovers(self) -> int:
        """End what dead connectors left behind. Returns how many processes that was."""
        files = self._folder.glob("[!.]*")
        return sum(await asyncio.gather(*map(self._end_if_abandoned, files)))

    @asynccontextmanager
    async def scope(self) -> AsyncIterator[dict[str, str]]:
        """Gives variables for a child's environment. Leaving ends all that inherited them."""
        from connector.system.janitor import MARK_VARIABLE, Census

        file, census = self._folder / secrets.token_hex(16), Census()
        with _locked(file), _janitor(file):
            self._open.add(file)
            try:
                yield {MARK_VARIABLE: file.name}
            finally:
                self._open.discard(file)
                await self._end(file, census.bystanders)

    @asynccontextmanager
    async def spawn(
        self, argv: Sequence[str], *, env: Mapping[str, str], cwd: Path
    ) -> AsyncIterator[Child]:
        """Run a program in a scope. Its own session keeps Ctrl-C at our terminal from it."""
        from connector.system.janitor import MARK_VARIABLE, record_leader

        with ExitStack() as pipes:
            async with self.scope() as mark:
                transport, child = await asyncio.get_running_loop().subprocess_exec(
                    Child, *argv, env={**env, **mark}, cwd=cwd, start_new_session=True
                )
                pipes.callback(transport.close)
                record_leader(self._folder / mark[MARK_VARIABLE], transport.get_pid())
                prefer_as_oom_victim(transport.get_pid())
                yield child
            with suppress(TimeoutError):
                await asyncio.wait_for(child.drained.wait(), DRAIN_SECONDS)

    async def aclose(self) -> None:
        await asyncio.gather(*map(self._end, self._open))

    async def _end_if_abandoned(self, file: Path) -> int:
        with suppress(BlockingIOError, FileNotFoundError), file.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            ended = await self._end(file, abandoned=True)
            file.unlink(missing_ok=True)
            return ended
        return 0

    async def _end(
        self, file: Path, bystanders: Set[int] = frozenset(), *, abandoned: bool = False
    ) -> int:
        """A cancellation waits for this, or the thread's next agent could start beside the last."""
        from connector.system.janitor import end

        ending = asyncio.wrap_future(
            self._threads.submit(end, file, bystanders, abandoned=abandoned)
        )
        cancelled = None
        while not ending.done():
            try:
                await asyncio.wait([ending])
            except asyncio.CancelledError as error:
                cancelled = error
        if cancelled:
            raise cancelled
        return ending.result()


@contextmanager
def _locked(file: Path) -> Iterator[None]:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    hidden = file.with_name(f".{file.name}")  # until it is locked, lest it look abandoned
    with hidden.open("wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        hidden.rename(file)
        try:
            yield
        finally:
            file.unlink(missing_ok=True)


@contextmanager
def _janitor(file: Path) -> Iterator[None]:
    """A shell does the waiting, so Python's memory and start-up are spent only after a crash."""
    program = [sys.executable, "-P", str(Path(__file__).with_name("janitor.py")), str(file)]
    with subprocess.Popen(
        ["/bin/sh", "-c", 'read -r _; exec "$@"', "connector-janitor", *program],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as janitor:
        try:
            yield
        finally:
            janitor.kill()
