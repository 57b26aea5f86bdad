"""Lists the threads' folders, and removes those whose removal loses nothing."""

import asyncio
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import get_args

import structlog

from connector.agents.forges import Forges
from connector.agents.worktree import locks, making
from connector.agents.worktree.git import Git
from connector.agents.worktree.remotes import remote_of
from connector.agents.worktree.states import State, state_of
from connector.agents.worktree.trees import Pin, Place, Record, Tree, places
from connector.ports import Launcher, LaunchFailed

log = structlog.get_logger()

FINISHED = frozenset({State.UNCHANGED, State.MERGED})
SAFE = FINISHED | {State.PUSHED}
SECONDS = 300  # for one folder


@dataclass(frozen=True, slots=True)
class Verdict:
    place: Place
    state: State
    record: Record | None = None
    detail: str = ""
    removed: bool = False


async def prune_worktrees(launcher: Launcher, keep: Collection[int]) -> int:
    """Remove unchanged folders, and merged ones too unless their thread is in `keep`."""
    removed = 0
    for place in places(launcher.state_dir):
        is_recent = place.thread_id in keep
        if is_recent and _has_changes(place, launcher):
            continue
        found = await examine(place, launcher, remove={State.UNCHANGED} if is_recent else FINISHED)
        removed += found.removed
        if not (found.removed or is_recent):
            log.info("kept a worktree", path=str(place.path), why=found.detail or found.state)
    return removed


async def examine(place: Place, launcher: Launcher, remove: Collection[State] = ()) -> Verdict:
    """Find a folder's state, and remove it if that is one of `remove`."""
    with locks.trying(place.turn_lock) as is_idle, locks.trying(place.visit_lock) as is_unvisited:
        tree = None
        try:
            tree = place.read(launcher)
            if not (tree and is_idle and is_unvisited):
                return Verdict(place, State.IN_USE, tree.record if tree else None)
            async with launcher.clock.timeout(SECONDS), tree.outside() as git:
                state = await state_of(tree, git)
                goes = state in remove and (tree.present or state in FINISHED)
                if goes:
                    await _remove(tree, git, keep_branch=state not in FINISHED)
            return Verdict(place, state, tree.record, removed=goes)
        except (LaunchFailed, OSError, ValueError) as error:
            why = str(error) or "git took too long"
            return Verdict(place, State.DAMAGED, tree.record if tree else None, why)


async def fetch_bases(launcher: Launcher, forges: Forges) -> list[str]:
    """Fetch the threads' bases, to see what was merged. Returns the failures."""
    trees: dict[object, Tree] = {}
    for place in places(launcher.state_dir):
        with suppress(OSError, ValueError):
            if (tree := place.read(launcher)) and tree.record.base_is_remote:
                trees[tree.record.repository, tree.record.base_ref] = tree
    failures = []
    for tree in trees.values():
        try:
            async with tree.outside() as git:
                remote = await remote_of(tree, git, forges)
            await remote.fetch(f"refs/heads/{tree.record.base_branch}", tree.record.base_ref)
        except LaunchFailed as error:
            failures.append(str(error))
    return failures


def _has_changes(place: Place, launcher: Launcher) -> bool:
    """Ask the record, which spares starting a sandbox for each folder every hour."""
    with suppress(OSError, ValueError):
        tree = place.read(launcher)
        return tree is None or bool(tree.record.state)
    return True


async def _remove(tree: Tree, git: Git, *, keep_branch: bool) -> None:
    record = tree.record
    if making.is_half_converted(tree):
        raise ValueError("it is being turned into a clone")
    if keep_branch and record.clone:
        async with tree.inside() as inside:
            commit = await inside.commit(f"refs/heads/{record.branch}")
        await git("update-ref", tree.pin("ours"), commit or tree.pin("theirs"))
    tree.save("branched")  # from here on, what is left of the folder holds no work
    await asyncio.to_thread(_remove_folder, tree)
    if f"worktree {tree.path.resolve()}" in (await git("worktree", "list", "--porcelain")).split(
        "\n"
    ):
        await git("worktree", "remove", "--force", "--force", tree.path)
    if keep_branch:
        return
    if not record.clone and await git.commit(f"refs/heads/{record.branch}"):
        await git("branch", "--delete", "--force", record.branch)
    for pin in get_args(Pin):
        await git("update-ref", "-d", tree.pin(pin))
    tree.record_file.unlink()


def _remove_folder(tree: Tree) -> None:
    if tree.path.exists():
        shutil.rmtree(tree.path)
