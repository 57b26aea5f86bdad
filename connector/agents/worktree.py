"""A git worktree and a branch for each thread, so that parallel threads trample nothing.

Beside each worktree lies a record of how far its making got, so a crash at any step is made good
at the next turn. Only one that no agent has worked in yet is ever thrown away.
"""

import asyncio
import hashlib
import itertools
import os
import shutil
import subprocess
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Literal
from weakref import WeakValueDictionary

import structlog
from pydantic import BaseModel

from connector.agents.environment import INHERITED, agent_environment, matches
from connector.agents.exits import unexpected_exit
from connector.agents.host import Host
from connector.config.agent import AgentSettings
from connector.errors import UsageError
from connector.ports import Agent, Finding, Turn
from connector.rules.outcome import Failure, Interruption, Outcome

FOLDER = "worktrees"
IDLE_AGENTS = 2  # each may be keeping a process warm
KEPT_OUTPUT = 2000  # bytes
MAIN_LINES = ("refs/heads/main", "refs/heads/master", "--glob=refs/remotes/*/HEAD")

Stage = Literal["branched", "checked_out", "ready"]

log = structlog.get_logger()
_in_use: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()


class Record(BaseModel):
    repository: Path  # its .git folder
    branch: str
    base: str  # the commit that the branch started from
    base_branch: str  # and the branch that was checked out then, if any
    stage: Stage = "branched"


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
        async with _lock(tree):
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
        record = _read_record(tree)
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
            _write_record(tree, record, "ready")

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
        _write_record(tree, record, "branched")
        await asyncio.to_thread(shutil.rmtree, tree, ignore_errors=True)
        # Twice: git still lists a worktree that was half made, and keeps it locked.
        await self._git("worktree", "add", "--force", "--force", str(tree), record.branch)
        _write_record(tree, record, "checked_out")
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


async def prune_worktrees(state_dir: Path, keep: Collection[int]) -> int:
    """Remove the worktrees of threads not in `keep`, except where work would go with them."""
    removed = 0
    for file in sorted((state_dir.absolute() / FOLDER).glob("*-*.json")):
        tree = file.with_suffix("")
        thread_id = file.name.partition("-")[0]
        if not thread_id.isdecimal() or int(thread_id) in keep or _lock(tree).locked():
            continue
        async with _lock(tree):
            try:
                why = await asyncio.to_thread(_remove, tree)
            except subprocess.CalledProcessError as error:
                why = error.stderr.strip()
            except (OSError, ValueError) as error:
                why = str(error)
        if why is None:
            removed += 1
        else:
            log.info("kept a worktree", path=str(tree), why=why)
    return removed


def _remove(tree: Path) -> str | None:
    """Returns why not, if not."""
    if (record := _read_record(tree)) is None:
        return "it has no record"
    present = tree.exists()
    tips = [f"refs/heads/{record.branch}"]
    if present:
        if _ask_git(tree, "status", "--porcelain", "--untracked-files", "--ignore-submodules=none"):
            return "it has unsaved work"
        tips.append(_ask_git(tree, "rev-parse", "HEAD"))  # the agent may have left its branch
    merged = [record.base, f"refs/heads/{record.base_branch or 'main'}", *MAIN_LINES]
    if _ask_git(record.repository, "rev-list", "-1", "--ignore-missing", *tips, "--not", *merged):
        return "it has unmerged work"
    listed = _ask_git(record.repository, "worktree", "list", "--porcelain").splitlines()
    if f"worktree {tree.resolve()}" in listed:
        _ask_git(record.repository, "worktree", "remove", str(tree))
    elif present:
        return "git does not list it"
    if _ask_git(record.repository, "branch", "--list", record.branch):
        _ask_git(record.repository, "branch", "--delete", "--force", record.branch)
    tree.with_suffix(".json").unlink()
    return None


def _locate(workdir: Path) -> tuple[Path, str]:
    """The repository's .git folder, and the path from its root to `workdir`."""
    try:
        repository = _ask_git(workdir, "rev-parse", "--git-common-dir")
        _ask_git(workdir, "rev-parse", "--verify", "HEAD")
        return (workdir / repository).resolve(), _ask_git(workdir, "rev-parse", "--show-prefix")
    except (OSError, subprocess.CalledProcessError) as error:
        said = error.stderr.strip() if isinstance(error, subprocess.CalledProcessError) else error
        raise UsageError(
            f"`agent.worktree` needs git, and a repository with a commit at {workdir} ({said}). "
            "Change `agent.workdir`, or switch worktrees off."
        ) from None


def _ask_git(cwd: Path, *args: str) -> str:
    # An agent can write the repository's config, and that can name programs: no secrets here.
    env = {name: value for name, value in os.environ.items() if matches(name, INHERITED)}
    done = subprocess.run(
        ["git", *args], cwd=cwd, env=env, capture_output=True, errors="replace", check=True
    )
    return done.stdout.removesuffix("\n")


async def _last_of(output: asyncio.StreamReader, most: int = 8 << 20) -> str:
    kept = bytearray()
    while chunk := await output.read(most):
        kept += chunk
        del kept[:-most]
    return kept.decode(errors="replace").strip()


def _lock(tree: Path) -> asyncio.Lock:
    return _in_use.setdefault(tree, asyncio.Lock())


def _read_record(tree: Path) -> Record | None:
    file = tree.with_suffix(".json")
    return Record.model_validate_json(file.read_bytes()) if file.exists() else None


def _write_record(tree: Path, record: Record, stage: Stage) -> None:
    record.stage = stage
    tree.parent.mkdir(parents=True, exist_ok=True)
    with tree.with_suffix(".new").open("w") as draft:
        draft.write(record.model_dump_json())
        draft.flush()
        os.fsync(draft.fileno())
    tree.with_suffix(".new").replace(tree.with_suffix(".json"))
