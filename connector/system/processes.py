"""Child processes that outlive neither their turn nor the connector.

Each program is started with a random mark, and three things end the processes that bear it:

- leaving the context of `spawn`;
- its janitor, a sleeping shell in a session of its own, which wakes if our end of its pipe closes;
- the next start, if the janitor was killed too. The mark is the name of a file that we keep locked,
  so one that can be locked has a dead owner, however many workers share the folder.

The janitor module, and psutil with it, is imported only once there is a process to look after.
"""

import asyncio
import fcntl
import json
import secrets
import subprocess
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any

from connector.system.linux import prefer_as_oom_victim, stamping

MAX_LINE = 64 << 20  # an agent may put a whole edited file in one line of JSON
KEPT_ERRORS = 2000  # bytes
DRAIN_SECONDS = 0.2

_FOLDER = "processes"
_threads = ThreadPoolExecutor(64, "end-processes")  # so that a stop never waits behind other work


class Child(asyncio.subprocess.SubprocessStreamProtocol):
    """A running program. `exited` is set even while a descendant still holds its pipes open."""

    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    sandboxed = False  # if so, a signal to it does not reach the program inside

    def __init__(self) -> None:
        super().__init__(MAX_LINE, asyncio.get_running_loop())
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()
        self.flooded = False  # it printed a line of over `MAX_LINE` bytes
        self._errors = b""

    @property
    def errors(self) -> str:
        """The end of its standard error."""
        return self._errors.decode(errors="replace").strip()

    @property
    def returncode(self) -> int | None:
        return self.transport.get_returncode()

    async def read_json(self) -> dict[str, Any] | None:
        """Read the next line that is a JSON object. None at the end, or once it has flooded."""
        try:
            while line := await self.stdout.readline():
                await asyncio.sleep(0)  # a talkative agent must not starve the other threads
                with suppress(ValueError, RecursionError):  # a banner, or a line cut by a kill
                    if isinstance(message := json.loads(line), dict):
                        return message
        except ValueError:
            self.flooded = True
        return None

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
        if self.transport.is_closing():  # asyncio also calls this when only its input is closed
            self.drained.set()


@asynccontextmanager
async def spawn(
    state_dir: Path,
    argv: Sequence[str],
    *,
    env: Mapping[str, str],
    cwd: Path,
    protocol: Callable[[], Child] = Child,
) -> AsyncIterator[Child]:
    """Run a program under a new mark. Its own session keeps Ctrl-C at our terminal from it."""
    from connector.system.janitor import MARK_VARIABLE, Census, record_leader

    file, census = state_dir / _FOLDER / secrets.token_hex(16), Census()
    with _locked(file), _janitor(file), ExitStack() as pipes:
        try:
            transport, child = await asyncio.get_running_loop().subprocess_exec(
                protocol,
                *argv,
                env={**env, MARK_VARIABLE: file.name},
                cwd=cwd,
                start_new_session=True,
                preexec_fn=stamping(file.name),
            )
            pipes.callback(transport.close)
            record_leader(file, transport.get_pid())
            prefer_as_oom_victim(transport.get_pid())
            yield child
        finally:
            await _end(file, census.bystanders)
        with suppress(TimeoutError):
            await asyncio.wait_for(child.drained.wait(), DRAIN_SECONDS)


async def end_leftovers(state_dir: Path) -> int:
    """End what dead connectors left behind. Returns how many processes that was."""
    files = (state_dir / _FOLDER).glob("[!.]*")
    return sum(await asyncio.gather(*map(_end_if_abandoned, files)))


async def _end_if_abandoned(file: Path) -> int:
    with suppress(BlockingIOError, FileNotFoundError), file.open("rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        ended = await _end(file, abandoned=True)
        file.unlink(missing_ok=True)
        return ended
    return 0


async def _end(file: Path, bystanders: Set[int] = frozenset(), *, abandoned: bool = False) -> int:
    """End what bears a mark. A cancellation waits, so that no agent starts beside a dying one."""
    from connector.system.janitor import end

    ending = asyncio.wrap_future(_threads.submit(end, file, bystanders, abandoned=abandoned))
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
    hidden = file.with_name(f".{file.name}")  # or it would look abandoned until it is locked
    with hidden.open("wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        hidden.rename(file)
        try:
            yield
        finally:
            file.unlink(missing_ok=True)


@contextmanager
def _janitor(file: Path) -> Iterator[None]:
    """Keep a shell that runs the janitor if we die. It is far cheaper than a waiting Python."""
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
