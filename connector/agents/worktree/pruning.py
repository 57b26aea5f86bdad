"""Removing the worktrees of old threads."""

import asyncio
import subprocess
from collections.abc import Collection
from pathlib import Path

import structlog

from connector.agents.worktree.trees import FOLDER, ask_git, lock, read_record

MAIN_LINES = ("refs/heads/main", "refs/heads/master", "--glob=refs/remotes/*/HEAD")

log = structlog.get_logger()


async def prune_worktrees(state_dir: Path, keep: Collection[int]) -> int:
    """Remove the worktrees of threads not in `keep`, except where work would go with them."""
    removed = 0
    for file in sorted((state_dir.absolute() / FOLDER).glob("*-*.json")):
        tree = file.with_suffix("")
        thread_id = file.name.partition("-")[0]
        if not thread_id.isdecimal() or int(thread_id) in keep or lock(tree).locked():
            continue
        async with lock(tree):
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
    if (record := read_record(tree)) is None:
        return "it has no record"
    present = tree.exists()
    tips = [f"refs/heads/{record.branch}"]
    if present:
        if ask_git(tree, "status", "--porcelain", "--untracked-files", "--ignore-submodules=none"):
            return "it has unsaved work"
        tips.append(ask_git(tree, "rev-parse", "HEAD"))  # the agent may have left its branch
    merged = [record.base, f"refs/heads/{record.base_branch or 'main'}", *MAIN_LINES]
    if ask_git(record.repository, "rev-list", "-1", "--ignore-missing", *tips, "--not", *merged):
        return "it has unmerged work"
    listed = ask_git(record.repository, "worktree", "list", "--porcelain").splitlines()
    if f"worktree {tree.resolve()}" in listed:
        ask_git(record.repository, "worktree", "remove", str(tree))
    elif present:
        return "git does not list it"
    if ask_git(record.repository, "branch", "--list", record.branch):
        ask_git(record.repository, "branch", "--delete", "--force", record.branch)
    tree.with_suffix(".json").unlink()
    return None
