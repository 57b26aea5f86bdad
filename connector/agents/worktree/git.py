"""Runs git commands, one after another, in one shell.

Starting the sandbox takes most of a second, so a step starts it once for all of its commands.
"""

import asyncio
import io
import os
import secrets
import shlex
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import IO

from connector.ports import Failure, Launcher, LaunchFailed, Workspace
from connector.rules.units import size
from connector.system.launcher import unexpected_exit
from connector.system.processes import KEPT_ERRORS, Child

MOST_OUTPUT = 256 << 20  # bytes

_GIT = ("git", "-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.quotePath=false")
_ENV = {
    "LC_ALL": "C",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_REPLACE_OBJECTS": "1",
}
# The shell prints a command's output, its exit code and its errors, each followed by the mark.
_FRAME = """{{ said=$({{ {line}
}} 2>&1 >&3 </dev/null); }} 3>&1; printf '{mark}%d{mark}%s{mark}' $? "$said"
"""


class GitFailed(LaunchFailed):
    """A command exited with an error. The shell can take further ones."""


class Git:
    def __init__(self, shell: Child, launcher: Launcher, env: Mapping[str, str]) -> None:
        self._shell = shell
        self._launcher = launcher
        self._env = env
        self._mark = f"end-{secrets.token_hex(16)}"

    async def __call__(self, *args: str | Path) -> str:
        """Run git and return its output. Raises `GitFailed`."""
        return await self.shell(command(*args), f"git {args[0]}")

    async def maybe(self, *args: str) -> str | None:
        """Run git, and return None if it fails."""
        with suppress(GitFailed):
            return await self(*args)
        return None

    async def commit(self, name: str) -> str | None:
        """Find the id of the commit that a name stands for, if there is one."""
        return await self.maybe("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")

    async def contains(self, commit: str, ancestor: str) -> bool:
        return await self.maybe("merge-base", "--is-ancestor", ancestor, commit) is not None

    async def shell(self, line: str, name: str = "git") -> str:
        output = io.BytesIO()
        await self.stream(line, output, name)
        return output.getvalue().decode(errors="replace").removesuffix("\n")

    async def stream(self, line: str, output: IO[bytes], name: str = "git") -> None:
        """Run a line of shell, and write what it prints to `output`."""
        self._shell.stdin.write(os.fsencode(_FRAME.format(line=line, mark=self._mark)))
        code, errors = io.BytesIO(), io.BytesIO()
        for part in (output, code, errors):
            await self._read_into(part, name)
        if code.getvalue() != b"0":
            said = self._launcher.redact(errors.getvalue().decode(errors="replace"), self._env)
            raise GitFailed(unexpected_exit(int(code.getvalue()), said[-KEPT_ERRORS:], f"`{name}`"))

    async def _read_into(self, part: IO[bytes], name: str) -> None:
        stdout, mark = self._shell.stdout, self._mark.encode()
        while part.tell() <= MOST_OUTPUT:
            try:
                part.write((await stdout.readuntil(mark)).removesuffix(mark))
                return
            except asyncio.LimitOverrunError as full:
                part.write(await stdout.readexactly(full.consumed))
            except asyncio.IncompleteReadError:
                await self._shell.exited.wait()
                said = self._launcher.redact(self._shell.errors, self._env)
                ended = unexpected_exit(self._shell.returncode or 0, said, f"`{name}`")
                raise LaunchFailed(ended) from None
        raise LaunchFailed(Failure(f"`{name}` printed over {size(MOST_OUTPUT)}"))


def command(*args: str | Path) -> str:
    """Write a git command as a line of shell."""
    return shlex.join([*_GIT, *map(str, args)])


@asynccontextmanager
async def session(
    launcher: Launcher, workspace: Workspace, env: Mapping[str, str] | None = None
) -> AsyncIterator[Git]:
    """Start a shell in the workspace: in the sandbox, if the launcher has one."""
    env = {**launcher.environment(credentials={}), **_ENV, **(env or {})}
    async with AsyncExitStack() as started:
        try:
            shell = await started.enter_async_context(launcher.spawn(["/bin/sh"], workspace, env))
        except OSError as error:
            raise LaunchFailed(Failure(f"git could not be started: {error}")) from None
        yield Git(shell, launcher, env)
