"""The one way to start an agent, a set-up command or git.

Every start names its workspace. If the launcher is `sandboxed`, `spawn`, `run` and `for_terminal`
confine the program to that workspace, and nothing else needs to know. A call that touches only the
operator's own files, such as a fetch, goes through `launcher.with_sandbox(False)`.
"""

import asyncio
import os
import shutil
import signal
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from connector.clock import Clock
from connector.errors import UsageError
from connector.rules.outcome import Failure, Interruption, Outcome, TranscriptLost
from connector.rules.secrets import Secrets, among
from connector.system.environment import API_KEYS, INHERITED, matches, reveals
from connector.system.processes import KEPT_ERRORS, Child, spawn
from connector.system.sandbox import homes, running
from connector.system.sandbox.command import Command
from connector.system.sandbox.policy import AUTHORITY_FOLDER, Sandbox, keys_in

KEPT_OUTPUT = 8 << 20  # bytes


@dataclass(frozen=True, slots=True)
class Workspace:
    """The folders that a program works in."""

    workdir: Path  # `agent.workdir`, or its counterpart in the thread's worktree
    folder: Path | None = None  # the request's files, if the program is started for a request
    # What else a sandboxed program may use. A `read` path inside a writable one is read-only.
    read: tuple[Path, ...] = ()  # such as the objects that a clone borrows
    write: tuple[Path, ...] = ()  # such as the whole of a clone, when `workdir` is a part of it
    env: Mapping[str, str] = field(default_factory=dict)  # for all that starts here: who commits
    # The folders of the files that the thread's earlier turns were given. Open to read, unasked.
    earlier: tuple[Path, ...] = ()


class LaunchFailed(Exception):
    """A helper program failed, or a workspace could not be prepared. The turn ends as `outcome`."""

    def __init__(self, outcome: Failure | Interruption) -> None:
        super().__init__(outcome.detail)
        self.outcome = outcome


@dataclass(frozen=True, slots=True)
class Launcher:
    """Starts programs that outlive neither their turn nor the connector, and see no chat token."""

    state_dir: Path
    clock: Clock
    private: tuple[Path, ...] = ()  # files and folders that an agent's file tools are denied
    secrets: tuple[str, ...] = field(default=(), repr=False)  # for no log and no agent
    env: Mapping[str, str] = field(default_factory=dict, repr=False)  # `agent.env`
    model_credentials: tuple[str, ...] = ()  # patterns of variables, besides `API_KEYS`
    sandbox: Sandbox = field(default_factory=Sandbox)

    @property
    def sandboxed(self) -> bool:
        return self.sandbox.enabled

    def with_sandbox(self, enabled: bool) -> Self:
        """Overrule the settings: off for the operator's own repository, on for an agent's clone."""
        return replace(self, sandbox=replace(self.sandbox, enabled=enabled))

    def allowing(self, read: Iterable[Path] = (), write: Iterable[Path] = ()) -> Self:
        return replace(self, sandbox=self.sandbox.allowing(read, write))

    def thread_folder(self, thread_id: int, agent: str) -> Path:
        """Make the folder in which a sandboxed agent keeps one thread's state, until retention."""
        folder = self.state_dir.absolute() / homes.FOLDER / str(thread_id) / agent
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder

    def confinement(self, workspace: Workspace) -> Sandbox:
        """The whole of the sandbox around a program in this workspace."""
        folders = [workspace.workdir, *filter(None, [workspace.folder]), *workspace.write]
        hidden = (*self.sandbox.hidden, self.state_dir, *self.private)
        authority = self.state_dir.absolute() / AUTHORITY_FOLDER
        sandbox = replace(self.sandbox, hidden=hidden, authority=authority)
        return sandbox.allowing((*workspace.read, *workspace.earlier), folders)

    def spawn(
        self, argv: Sequence[str], workspace: Workspace, env: Mapping[str, str]
    ) -> AbstractAsyncContextManager[Child]:
        """Start a program. Leaving the context ends it, and every process that it started."""
        program = Command([*argv], {**env, **workspace.env}, workspace.workdir)
        if self.sandboxed:
            return running.spawn(self.state_dir, self.confinement(workspace), program)
        return spawn(self.state_dir, argv, env=program.env, cwd=program.cwd)

    def for_terminal(
        self, argv: Sequence[str], workspace: Workspace, env: Mapping[str, str]
    ) -> Command:
        """Build what a person runs, once, to work where a turn did. Raises `OSError`."""
        program = Command([*argv], {**env, **workspace.env}, workspace.workdir)
        if self.sandboxed:
            return running.for_terminal(self.confinement(workspace), program)
        return program

    async def run(
        self, name: str, argv: Sequence[str], workspace: Workspace, env: Mapping[str, str]
    ) -> str:
        """Run a program to its end and return its output. A `LaunchFailed` calls it `name`."""
        if self.sandboxed:  # only an agent needs the model's keys
            env = {key: env[key] for key in env.keys() - keys_in(env)}
        try:
            async with self.spawn(argv, workspace, env) as child:
                reading = asyncio.create_task(_read_tail(child.stdout))
                child.stdin.close()
                await child.exited.wait()
        except OSError as error:
            raise LaunchFailed(Failure(f"{name} could not be started: {error}")) from None
        output = await reading
        if child.returncode:
            said = self.redact(child.errors or output[-KEPT_ERRORS:].strip(), env)
            raise LaunchFailed(unexpected_exit(child.returncode, said, name))
        return output

    def environment(
        self, credentials: Mapping[str, str] | None = None, inherit: Collection[str] = ()
    ) -> dict[str, str]:
        """Build a program's variables: ours that `INHERITED` or `inherit` match, and `agent.env`.

        A person's `credentials` take the place of every shared model credential.
        """
        patterns = (*INHERITED, *inherit)
        env = {name: value for name, value in os.environ.items() if matches(name, patterns)}
        env |= self.env
        env = {name: value for name, value in env.items() if not reveals(value, self.secrets)}
        if credentials is None:
            return env
        shared = (API_KEYS, *self.model_credentials)
        return {name: env[name] for name in env if not matches(name, shared)} | dict(credentials)

    def find_program(self, name: str, workdir: Path) -> str:
        """Find a program as the agent's shell would, or raise `UsageError`.

        A relative path stays relative, so that each worktree runs its own copy.
        """
        name = os.path.expanduser(name)  # noqa: PTH111 (a `Path` would drop a leading "./")
        where = str(workdir / name) if "/" in name else name
        if found := shutil.which(where, path=self.env.get("PATH")):
            return name if "/" in name else str(Path(found).absolute())
        raise UsageError(
            f"The agent's program {where!r} was not found, or is not executable. Install it, "
            "give its full path in `agent.command`, or set PATH in `agent.env`."
        )

    def redact(self, text: str, env: Mapping[str, str]) -> str:
        """Blank our secrets, and those in the program's `env`, so that its error can be logged."""
        return Secrets([*self.secrets, *among(env)]).blank(text)

    def redact_outcome(self, outcome: Outcome, env: Mapping[str, str]) -> Outcome:
        match outcome:
            case Failure() | Interruption():
                return replace(outcome, detail=self.redact(outcome.detail, env))
            case TranscriptLost():
                return replace(outcome, why=self.redact(outcome.why, env))
        return outcome


def unexpected_exit(code: int, errors: str, name: str = "the agent") -> Failure | Interruption:
    """The outcome when a program that we did not stop has ended without doing its job."""
    said = f": {errors}" if errors else ""
    if code < 0:
        return Interruption(f"{name} was ended by signal {-code} ({signal.strsignal(-code)}){said}")
    return Failure(f"{name} exited with code {code}{said}")


async def _read_tail(output: asyncio.StreamReader) -> str:
    kept = bytearray()
    while chunk := await output.read(KEPT_OUTPUT):
        kept += chunk
        del kept[:-KEPT_OUTPUT]
    return kept.decode(errors="replace").removesuffix("\n")
