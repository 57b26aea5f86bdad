"""Runs another agent in its thread's worktree, which it makes first if need be.

Only one that no agent has worked in yet is ever thrown away.
"""

import asyncio
import hashlib
import itertools
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import structlog

from connector.agents.environment import agent_environment
from connector.agents.exits import unexpected_exit
from connector.agents.host import Host
from connector.agents.worktree.trees import FOLDER, Record, ask_git, lock, read_record, write_record
from connector.config.agent import AgentSettings
from connector.errors import UsageError
from connector.ports import Agent, Finding, Turn
from connector.rules.outcome import Failure, Interruption, Outcome

IDLE_AGENTS = 2  # each may be keeping a process warm
KEPT_OUTPUT = 2000  # bytes

log = structlog.get_logger()


class StepFailed(Exception):
    def __init__(self, outcome: Failure | Interruption) -> None:
        self.outcome = outcome


class InWorktree:
    def __init__(
        self, make_agent: Callable[[Path], Agent], settings: AgentSettings, host: Host
    ) -> None:
        self._make_agent = make_agent
        self._settings = settings
        self._host = host
        self._repository, self._below_root = _locate(settings.workdir)
        self._prototype = make_agent(settings.workdir)  # takes no turns
        self.keeps_transcripts = self._prototype.keeps_transcripts
        self._idle: dict[Path, Agent] = {}  # the longest idle first
        self._adding = asyncio.Lock()  # git can trip over another worktree that is half added

    async def take_turn(self, turn: Turn) -> Outcome:
        # A channel's `workdir` may move to another repository while its threads live on.
        repository = hashlib.sha256(bytes(self._repository)).hexdigest()[:8]
        tree = self._host.state_dir.absolute() / FOLDER / f"{turn.thread_id}-{repository}"
        async with lock(tree):
            try:
                await self._prepare(tree, turn)
                agent = self._idle.pop(tree, None) or self._make_agent(tree / self._below_root)
            except StepFailed as failed:
                return failed.outcome
            except (OSError, ValueError, UsageError) as error:
                return Failure(f"the worktree {tree} could not be prepared: {error}")
            try:
                return await agent.take_turn(turn)
            finally:
                self._idle[tree] = agent
                while len(self._idle) > IDLE_AGENTS:
                    await self._idle.pop(next(iter(self._idle))).aclose()

    async def check(self) -> list[Finding]:
        found = Finding("worktrees", True, f"each thread gets one of {self._repository}")
        return [*await self._prototype.check(), found]

    async def aclose(self) -> None:
        agents, self._idle = [self._prototype, *self._idle.values()], {}
        await asyncio.gather(*(agent.aclose() for agent in agents))

    async def _prepare(self, tree: Path, turn: Turn) -> None:
        record = read_record(tree)
        if record is None or record.stage == "branched" or not tree.exists():
            turn.show("", "making a worktree")
            if agent := self._idle.pop(tree, None):
                await agent.aclose()
            async with self._adding:
                record = await self._check_out(tree, record, turn.thread_id)
        if record.stage == "checked_out":
            workdir = tree / self._below_root
            workdir.mkdir(parents=True, exist_ok=True)  # git has no empty folders
            if self._settings.setup:
                turn.show("", "setting up the worktree")
                env = agent_environment(self._settings, self._host, turn.credentials)
                env["CONNECTOR_CHECKOUT"] = str(self._settings.workdir)
                await self._run("`agent.setup`", self._settings.setup, env, workdir)
            write_record(tree, record, "ready")

    async def _check_out(self, tree: Path, record: Record | None, thread_id: int) -> Record:
        if record is None and tree.exists():
            raise ValueError("its record is gone. Save the work in it, and remove the folder")
        branches = (await self._git("for-each-ref", "--format=%(refname)", "refs/heads")).split()
        if record is None or f"refs/heads/{record.branch}" not in branches:
            name = f"connector-thread-{thread_id}"
            names = itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2)))
            record = Record(
                repository=self._repository,
                branch=next(name for name in names if f"refs/heads/{name}" not in branches),
                base=await self._git("rev-parse", "--verify", "HEAD"),
                base_branch=await self._git("branch", "--show-current"),
            )
            await self._git("branch", record.branch, record.base)
        write_record(tree, record, "branched")
        await asyncio.to_thread(shutil.rmtree, tree, ignore_errors=True)
        # Twice: git still lists a worktree that was half made, and keeps it locked.
        await self._git("worktree", "add", "--force", "--force", str(tree), record.branch)
        write_record(tree, record, "checked_out")
        log.info("made a worktree", path=str(tree), branch=record.branch)
        return record

    async def _git(self, *args: str) -> str:
        env = agent_environment(self._settings, self._host)
        return await self._run(f"`git {args[0]}`", ["git", *args], env, self._settings.workdir)

    async def _run(self, name: str, argv: Sequence[str], env: Mapping[str, str], cwd: Path) -> str:
        """In a scope, so that neither a stop nor a crash leaves it running."""
        async with self._host.processes.spawn(argv, env=env, cwd=cwd) as child:
            reading = asyncio.create_task(_last_of(child.stdout))  # ends when the scope does
            child.stdin.close()
            await child.exited.wait()
        output = await reading
        if not child.returncode:
            return output
        said = self._host.redact(child.errors or output[-KEPT_OUTPUT:], env)
        outcome = unexpected_exit(child.returncode, said)
        raise StepFailed(type(outcome)(outcome.detail.replace("the agent", name, 1)))


def _locate(workdir: Path) -> tuple[Path, str]:
    """The repository's .git folder, and the path from its root to `workdir`."""
    try:
        repository = ask_git(workdir, "rev-parse", "--git-common-dir")
        ask_git(workdir, "rev-parse", "--verify", "HEAD")
        return (workdir / repository).resolve(), ask_git(workdir, "rev-parse", "--show-prefix")
    except (OSError, subprocess.CalledProcessError) as error:
        said = error.stderr.strip() if isinstance(error, subprocess.CalledProcessError) else error
        raise UsageError(
            f"`agent.worktree` needs git, and a repository with a commit at {workdir} ({said}). "
            "Change `agent.workdir`, or switch worktrees off."
        ) from None


async def _last_of(output: asyncio.StreamReader, most: int = 8 << 20) -> str:
    kept = bytearray()
    while chunk := await output.read(most):
        kept += chunk
        del kept[:-most]
    return kept.decode(errors="replace").strip()
