"""Finds out what would be lost with a thread's folder."""

import re
from enum import StrEnum

from connector.agents.worktree import making, measuring
from connector.agents.worktree.git import Git, command
from connector.agents.worktree.trees import Tree

MOST_SQUASH_CANDIDATES = 50


class State(StrEnum):
    UNCHANGED = "unchanged"
    MERGED = "merged"
    PUSHED = "pushed"
    UNPUSHED = "unpushed"
    STASHED = "stashed"
    UNSAVED = "unsaved"
    LOCKED = "locked"  # with `git worktree lock`
    IN_USE = "in use"
    DAMAGED = "damaged"


async def state_of(tree: Tree, git: Git) -> State:
    """`git` runs in the operator's repository. Raises `LaunchFailed`."""
    record = tree.record
    if f"\nworktree {tree.path.resolve()}\nlocked" in await _linked_worktrees(git):
        return State.LOCKED
    usual = ("refs/heads/main", "refs/heads/master", "--glob=refs/remotes/*/HEAD")
    main_lines = await _commits(git, record.base_ref, *usual)
    pushed = await _commits(git, tree.pin("theirs"), record.tracking_ref)
    if not tree.present:
        kept = await making.kept_commit(tree, git)
        return await _state_of_commits(git, {kept or record.base}, record.base, main_lines, pushed)
    async with tree.inside() as inside:
        if await measuring.has_unsaved_work(inside) or await _has_other_checkouts(tree, inside):
            return State.UNSAVED
        if await _has_stashes(tree, inside):
            return State.STASHED
        # The agent may have left its branch. In a clone, every branch and every new tag is its own.
        tips = await _commits(inside, "HEAD", f"refs/heads/{record.branch}")
        if record.clone:
            tips |= await _commits(inside, "--branches")
            tips |= await _commits(inside, "--tags") - await _commits(git, "--tags")
        return await _state_of_commits(inside, tips, record.base, main_lines, pushed)


async def _state_of_commits(
    git: Git, tips: set[str], base: str, main_lines: set[str], pushed: set[str]
) -> State:
    if tips == {base}:
        return State.UNCHANGED
    unmerged = [tip for tip in tips if not await _is_merged(git, tip, {base, *main_lines})]
    if not unmerged:
        return State.MERGED
    unpushed = await git("rev-list", "-1", *unmerged, "--not", *pushed, "--")
    return State.UNPUSHED if unpushed else State.PUSHED


async def _is_merged(git: Git, tip: str, main_lines: set[str]) -> bool:
    if not await git("rev-list", "-1", tip, "--not", *main_lines, "--"):
        return True
    for main in main_lines:
        if await _was_squashed(git, tip, main):
            return True
    return False


async def _was_squashed(git: Git, tip: str, main: str) -> bool:
    """Whether `main` has a commit to which merging `tip` would add nothing. Needs git 2.38."""
    changed = await git.maybe("diff", "--name-only", "--no-renames", "-z", f"{main}...{tip}", "--")
    if not changed:
        return False
    file = f":(top,literal){changed.split(chr(0))[0]}"
    touching = (await git("rev-list", "--reverse", f"{tip}..{main}", "--", file)).split()
    for commit in (main, *touching[:MOST_SQUASH_CANDIDATES]) if touching else ():
        merged = await git.maybe("merge-tree", "--write-tree", commit, tip)
        if merged == await git("rev-parse", f"{commit}^{{tree}}"):
            return True
    return False


async def _has_stashes(tree: Tree, inside: Git) -> bool:
    stashes = await inside("stash", "list", "--format=%gs")
    if tree.record.clone:
        return bool(stashes)
    # Linked worktrees share one list with the operator.
    ours = (tree.record.branch, await inside("branch", "--show-current") or "(no branch)")
    return any(name in ours for name in re.findall("^(?:WIP on|On) (.+?): ", stashes, re.MULTILINE))


async def _has_other_checkouts(tree: Tree, inside: Git) -> bool:
    """Whether the folder has a submodule or a worktree of its own, with work that we cannot see."""
    submodules = f"{command('ls-files', '--stage')} | grep ^160000 | cut -f2"
    filled = await inside.shell(f'{submodules} | while read -r d; do ls -A "./$d"; done')
    others = await _linked_worktrees(inside)
    return bool(filled) or f"\nworktree {tree.path.resolve()}/" in others


async def _linked_worktrees(git: Git) -> str:
    """List the worktrees' paths, each followed by "locked" if it is."""
    lines = (await git("worktree", "list", "--porcelain")).split("\n")
    return "".join(f"\n{line}" for line in lines if line.startswith(("worktree ", "locked")))


async def _commits(git: Git, *names: str) -> set[str]:
    return set((await git("rev-list", "--no-walk", "--ignore-missing", *names, "--")).split())
