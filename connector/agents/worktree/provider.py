"""Gives each turn its thread's worktree, making it first if need be.

A worktree is thrown away and made again only if no agent has worked in it yet.
"""

import asyncio
import hashlib
import itertools
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import structlog

from connector.agents.worktree.trees import FOLDER, Record, git, lock, read_record, write_record
from connector.ports import Failure, Launcher, LaunchFailed, Turn, UsageError, Workspace
from connector.ports.settings import AgentSettings

log = structlog.get_logger()


class Location(NamedTuple):
    repository: Path  # its .git folder
    prefix: str  # the path from its root to `agent.workdir`


async def locate(launcher: Launcher, workdir: Path) -> Location:
    """Find the repository around `workdir`. Raises `UsageError` unless it has a commit."""
    rev_parse = partial(git, launcher, workdir, "rev-parse")
    try:
        await rev_parse("--verify", "HEAD")
        repository = workdir / await rev_parse("--git-common-dir")
        return Location(repository.resolve(), await rev_parse("--show-prefix"))
    except LaunchFailed as error:
        raise UsageError(
            f"`agent.worktree` needs git, and a repository with a commit at {workdir} ({error}). "
            "Change `agent.workdir`, or switch worktrees off."
        ) from None


class Worktrees:
    def __init__(self, settings: AgentSettings, launcher: Launcher, location: Location) -> None:
        self.repository, self._prefix = location
        self._settings = settings
        self._launcher = launcher
        self._git = partial(git, launcher, settings.workdir)
        self._adding = asyncio.Lock()  # git can trip over another worktree that is half added

    @asynccontextmanager
    async def enter(self, turn: Turn) -> AsyncIterator[Workspace]:
        # The repository is part of the name, since `workdir` may change while a thread lives on.
        repository = hashlib.sha256(bytes(self.repository)).hexdigest()[:8]
        tree = self._launcher.state_dir.absolute() / FOLDER / f"{turn.thread_id}-{repository}"
        workspace = Workspace(tree / self._prefix, turn.folder)
        async with lock(tree):
            try:
                await self._prepare(tree, workspace, turn)
            except (OSError, ValueError) as error:
                why = f"the worktree {tree} could not be prepared: {error}"
                raise LaunchFailed(Failure(why)) from None
            yield workspace

    async def _prepare(self, tree: Path, workspace: Workspace, turn: Turn) -> None:
        record = read_record(tree)
        if record is None or record.stage == "branched" or not tree.exists():
            turn.show("", "making a worktree")
            async with self._adding:
                record = await self._check_out(tree, record, turn.thread_id)
        if record.stage == "checked_out":
            workspace.workdir.mkdir(parents=True, exist_ok=True)  # git has no empty folders
            if self._settings.setup:
                turn.show("", "setting up the worktree")
                env = self._launcher.environment(turn.credentials)
                env["CONNECTOR_CHECKOUT"] = str(self._settings.workdir)
                await self._launcher.run("`agent.setup`", self._settings.setup, workspace, env)
            write_record(tree, record, "ready")

    async def _check_out(self, tree: Path, record: Record | None, thread_id: int) -> Record:
        if record is None and tree.exists():
            raise ValueError("its record is gone. Save the work in it, and remove the folder")
        branches = (await self._git("for-each-ref", "--format=%(refname)", "refs/heads")).split()
        if record is None or f"refs/heads/{record.branch}" not in branches:
            name = f"connector-thread-{thread_id}"
            names = itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2)))
            record = Record(
                repository=self.repository,
                branch=next(name for name in names if f"refs/heads/{name}" not in branches),
                base=await self._git("rev-parse", "--verify", "HEAD"),
                base_branch=await self._git("branch", "--show-current"),
            )
            await self._git("branch", record.branch, record.base)
        write_record(tree, record, "branched")
        await asyncio.to_thread(shutil.rmtree, tree, ignore_errors=True)
        # Forced twice, because git still lists a half-made worktree, and keeps it locked.
        await self._git("worktree", "add", "--force", "--force", str(tree), record.branch)
        write_record(tree, record, "checked_out")
        log.info("made a worktree", path=str(tree), branch=record.branch)
        return record
