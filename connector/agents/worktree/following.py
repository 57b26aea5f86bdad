"""Brings a thread's folder up to date with its remote branch, never at the cost of local work."""

from contextlib import suppress

import structlog

from connector.agents.forges import Forges
from connector.agents.worktree import forks, measuring
from connector.agents.worktree.git import Git, GitFailed
from connector.agents.worktree.remotes import Remote, remote_of
from connector.agents.worktree.trees import Tree
from connector.ports import LaunchFailed, PullRequest
from connector.rules import branch_wording

log = structlog.get_logger()


async def fetch_theirs(tree: Tree, git: Git, remote: Remote, pull: PullRequest | None) -> str:
    """Fetch the remote branch, and return the commit to work on. Raises `LaunchFailed`."""
    record, pin = tree.record, tree.pin("theirs")
    # A forge moves a pull request's own ref only a moment after its branch, so that comes second.
    lacks_branch = pull and (pull.from_fork or not pull.open)
    ref = pull.head_ref if pull and lacks_branch else f"refs/heads/{record.remote_branch}"
    await remote.fetch(ref, pin)
    if pull and (pull.open or pull.from_fork):
        await remote.fetch(f"refs/heads/{record.base_branch}", record.base_ref)
    if record.from_fork:
        head = await git("rev-parse", pin)
        await git("update-ref", pin, await forks.with_settings_of(tree, git, head, record.base_ref))
    return await git("rev-parse", pin)


async def refresh(tree: Tree, git: Git, forges: Forges, pull: PullRequest | None) -> str | None:
    """Fetch the remote branch if the thread has one. A failure becomes a remark."""
    if not (pull or await git.commit(tree.pin("theirs"))):
        return None
    try:
        return await fetch_theirs(tree, git, await remote_of(tree, git, forges), pull)
    except LaunchFailed as error:
        if "couldn't find remote ref" not in str(error):  # as after a merge
            log.warning("cannot fetch a thread's branch", thread=tree.thread_id, why=str(error))
            tree.record.remark(branch_wording.unfetched(tree.record.remote_branch))
        return None


async def follow(tree: Tree, git: Git, theirs: str | None) -> None:
    """Give the folder `theirs`, and a clone the base's branch as it was last fetched."""
    record = tree.record
    base = await git.commit(record.base_ref) if record.clone and record.base_is_remote else None
    if theirs in (None, record.followed) and base in (None, record.followed_base):
        return
    async with tree.inside() as inside:
        if base and await inside.maybe("update-ref", record.base_ref, base) is not None:
            record.followed_base = base
        if theirs and theirs != record.followed:
            await _advance(tree, inside, git, theirs)


async def _advance(tree: Tree, inside: Git, git: Git, theirs: str) -> None:
    record = tree.record
    ours = await inside.commit(f"refs/heads/{record.branch}")
    # With no commit of its own, it can follow a pull request that was rewritten, too.
    starts_anew = record.pull_request is not None and ours == record.base
    if ours == theirs or (ours and not starts_anew and await inside.contains(ours, theirs)):
        record.followed = theirs
        return
    if not record.from_fork:  # the name by which an agent would merge it
        await inside.maybe("update-ref", record.tracking_ref, theirs)
    if not (ours and (starts_anew or await inside.contains(theirs, ours))):
        record.remark(branch_wording.diverged(record.remote_branch, theirs))
        return
    if not await _move(inside, record.branch, theirs):
        record.remark(branch_wording.left_behind(record.remote_branch, theirs))
        return
    record.followed = theirs
    if starts_anew:
        await git("update-ref", tree.pin("base"), theirs)
        record.base = theirs
    if record.state == record.told_state:  # what others have pushed is not this turn's news
        status = await measuring.status(tree, inside, await git.commit(record.base_ref))
        record.state = record.told_state = status.fingerprint


async def _move(inside: Git, branch: str, commit: str) -> bool:
    """Move the branch and the files, unless that would overwrite anything that is unsaved."""
    with suppress(GitFailed):
        if await inside("branch", "--show-current") == branch:
            await inside("checkout", "--quiet", "--no-overwrite-ignore", "-B", branch, commit)
            return True
    return False
