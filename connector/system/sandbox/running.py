"""Starts a program in the sandbox, and makes it look like one that was started directly."""

import asyncio
import fcntl
import os
import re
import shutil
import signal
import tempfile
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from connector.system import processes
from connector.system.sandbox import incidents
from connector.system.sandbox.command import STARTED, SUCCESS, Command, confine
from connector.system.sandbox.policy import Sandbox, real

MEMORY_POLL = 1.0  # real seconds

_DEBUG_LINE = re.compile(rb"\[SandboxDebug\] (.*)\n")
_VERDICT = re.compile(rb"(Allowed by config rule|No matching rule, denying): ([\w.:\[\]-]+)")
_SIGNALS = (  # a shell reports a death by one of these as 128 plus its number
    *(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGKILL, signal.SIGTERM),
    *(signal.SIGABRT, signal.SIGBUS, signal.SIGSEGV),
)
_LONGEST_LINE = 1 << 16
_THEN_TIDY = 'trap : INT; "$@"; code=$?; rm -rf "$0"; exit $code'


class SandboxedChild(processes.Child):
    """`srt`, with the exit code and the standard error of the program inside it."""

    sandboxed = True

    def __init__(self, sandbox: Sandbox, seen: incidents.Incidents) -> None:
        super().__init__()
        self._seen = seen
        self._knows_model = bool(sandbox.key_hosts)
        self._reached_a_host = False
        self._started = False
        self._unfinished_line = b""

    @property
    def errors(self) -> str:
        return f"{super().errors}\n{self._unfinished_line.decode(errors='replace')}".strip()

    @property
    def returncode(self) -> int | None:
        code = self.transport.get_returncode()
        if code == SUCCESS:
            return 0
        if code == 0 or (code == 1 and self.errors.endswith("interrupted by SIGTERM")):
            return -signal.SIGTERM
        if code == 1 and self.errors.endswith("Process killed by signal: SIGKILL"):
            return -signal.SIGKILL
        return 128 - code if code and code - 128 in _SIGNALS else code

    def kill(self) -> None:
        """Kill `srt` and its helpers, which share its process group. The sandbox dies with them."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.transport.get_pid(), signal.SIGKILL)

    def process_exited(self) -> None:
        self.kill()  # if `srt` alone was killed, the agent would go on without a network
        super().process_exited()

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        if fd != 2 or isinstance(data, str):
            super().pipe_data_received(fd, data)
            return
        lines, newline, rest = (self._unfinished_line + data).rpartition(b"\n")
        self._unfinished_line = rest[-processes.KEPT_ERRORS if len(rest) > _LONGEST_LINE else 0 :]
        lines += newline
        if not self._started and STARTED.encode() in lines:
            self._started, self._errors = True, b""
            lines = lines.partition(STARTED.encode())[2]
        for said in _DEBUG_LINE.findall(lines):
            if verdict := _VERDICT.fullmatch(said):
                self._note(verdict[2].decode()[:300], allowed=verdict[1].startswith(b"Allowed"))
        super().pipe_data_received(fd, _DEBUG_LINE.sub(b"", lines))

    def _note(self, host: str, *, allowed: bool) -> None:
        """An agent that gives up has called its model last, unless that was reached all along."""
        if allowed:
            self._reached_a_host, self._seen.model_refused = True, None
            return
        self._seen.refuse(host)
        if not (self._knows_model and self._reached_a_host):
            self._seen.model_refused = host


@asynccontextmanager
async def spawn(
    state_dir: Path, sandbox: Sandbox, program: Command
) -> AsyncIterator[processes.Child]:
    seen = incidents.current()
    async with _scratch_folder(state_dir) as scratch:
        argv, env, cwd = confine(sandbox, program, scratch)
        protocol = partial(SandboxedChild, sandbox, seen)
        async with processes.spawn(state_dir, argv, env=env, cwd=cwd, protocol=protocol) as child:
            assert isinstance(child, SandboxedChild)
            watchdog = asyncio.create_task(_limit_memory(child, sandbox.memory, seen))
            try:
                yield child
            finally:
                watchdog.cancel()


async def _limit_memory(child: SandboxedChild, limit: int, seen: incidents.Incidents) -> None:
    from connector.system.memory import uses_more_than

    while True:
        await asyncio.sleep(MEMORY_POLL)
        over = await asyncio.to_thread(uses_more_than, child.transport.get_pid(), limit)
        if child.exited.is_set():
            return
        if over:
            seen.memory_limit = limit
            child.kill()


def for_terminal(sandbox: Sandbox, program: Command) -> Command:
    """Wrap a command that a person will run. It removes its own scratch folder when it ends."""
    scratch = _new_scratch_folder("connector-")
    argv, env, cwd = confine(sandbox, program, scratch, at_terminal=True)
    return Command(["/bin/sh", "-c", _THEN_TIDY, str(scratch), *argv], env, cwd)


def _new_scratch_folder(prefix: str) -> Path:
    """Make a private folder whose path is short enough for the sockets that `srt` keeps in it."""
    return real(Path(tempfile.mkdtemp(prefix=prefix, dir=_temporary_root())))


def remove_leftover_scratch(state_dir: Path) -> None:
    """Remove the scratch folders that a killed connector left. Those in use are locked."""
    for folder in _temporary_root().glob(f"{_prefix(state_dir)}*"):
        with suppress(OSError), (folder / "lock").open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            shutil.rmtree(folder)


@asynccontextmanager
async def _scratch_folder(state_dir: Path) -> AsyncIterator[Path]:
    folder = _new_scratch_folder(_prefix(state_dir))
    with (folder / ".lock").open("wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        (folder / ".lock").rename(folder / "lock")
        try:
            yield folder
        finally:
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)


def _prefix(state_dir: Path) -> str:
    return f"connector-{zlib.crc32(bytes(real(state_dir))):08x}-"


def _temporary_root() -> Path:
    usual = tempfile.gettempdir()
    return Path(usual if len(usual) <= 30 else "/tmp")
