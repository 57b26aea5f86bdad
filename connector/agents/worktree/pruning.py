"""Removing the worktrees of old threads."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

import structlog

from connector.agents.worktree.trees import FOLDER, git, lock, read_record
from connector.ports import Launcher, LaunchFailed

MAIN_LINES = ("refs/heads/main", "refs/heads/master", "--glob=refs/remotes/*/HEAD")

log = structlog.get_logger()


async def prune_worktrees(launcher: Launcher, keep: Collection[int]) -> int:
    """Remove the worktrees of threads not in `keep`, except where work would go with them."""
    removed = 0
    for file in sorted((launcher.state_dir.absolute() / FOLDER).glob("*-*.json")):
        tree = file.with_suffix("")
        thread_id = file.name.partition("-")[0]
        if not thread_id.isdecimal() or int(thread_id) in keep or lock(tree).locked():
            continue
        async with lock(tree):
            try:
                why = await _remove(launcher, tree)
            except (LaunchFailed, OSError, ValueError) as error:
                why = str(error)
        if why is None:
            removed += 1
        else:
            log.info("kept a worktree", path=str(tree), why=why)
    return removed


async def _remove(launcher: Launcher, tree: Path) -> str | None:
    """Remove a worktree and its branch, or return the reason to keep them."""
    if (record := read_record(tree)) is None:
        return "it has no record"
    in_tree, in_repository = partial(git, launcher, tree), partial(git, launcher, record.repository)
    present = tree.exists()
    tips = [f"refs/heads/{record.branch}"]
    if present:
        if await in_tree("status", "--porcelain", "--untracked-files", "--ignore-submodules=none"):
            return "it has unsaved work"
        tips.append(await in_tree("rev-parse", "HEAD"))  # the agent may have left its branch
    merged = [record.base, f"refs/heads/{record.base_branch or 'main'}", *MAIN_LINES]
    if await in_repository("rev-list", "-1", "--ignore-missing", *tips, "--not", *merged):
        return "it has unmerged work"
    listed = (await in_repository("worktree", "list", "--porcelain")).splitlines()
    if f"worktree {tree.resolve()}" in listed:
        await in_repository("worktree", "remove", str(tree))
    elif present:
        return "git does not list it"
    if await in_repository("branch", "--list", record.branch):
        await in_repository("branch", "--delete", "--force", record.branch)
    tree.with_suffix(".json").unlink()
    return None
