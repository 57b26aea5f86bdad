"""Chooses the commit that a thread starts from, and its branch's name."""

import structlog

from connector.agents.forges import Forges
from connector.agents.worktree import following
from connector.agents.worktree.checkout import Checkout
from connector.agents.worktree.git import Git
from connector.agents.worktree.remotes import Remote, hosting, remote_of
from connector.agents.worktree.trees import Tree
from connector.ports import ChatError, LaunchFailed, PullRequest
from connector.ports.branches import Declined, Origin
from connector.rules import branch, branch_wording

log = structlog.get_logger()


async def from_base(
    tree: Tree, git: Git, forges: Forges, checkout: Checkout, origin: Origin
) -> None:
    """Fill in a new record. `git` runs in `agent.workdir`."""
    record, base = tree.record, checkout.base
    record.remote, record.base_is_remote = base.remote or "origin", base.remote is not None
    record.base_branch = base.branch or await git("branch", "--show-current")
    remote, failure = None, ""
    try:
        remote = await remote_of(tree, git, forges)
        if record.base_is_remote:
            await remote.fetch(f"refs/heads/{base.branch}", record.base_ref)
    except LaunchFailed as error:
        failure = str(error)
        log.warning("cannot fetch the base", thread=origin.thread_id, why=failure)

    name = f"{record.remote}/{base.branch}" if record.base_is_remote else base.branch
    if not (start := await git.commit(record.base_ref if base.branch else "HEAD")):
        raise Declined(branch_wording.no_base(name or "HEAD"), failure)
    record.base = start
    if failure and record.base_is_remote:
        record.remark(branch_wording.stale_base(name, start))

    # A branch's name is published, and a thread elsewhere may be private.
    hosted = remote and remote.hosted
    record.public = bool(hosted and hosted.repository.public and not hosted.is_home_of(origin))
    record.branch = await _free_name(
        git, "" if record.public or not remote else origin.text, origin
    )
    if remote and origin.left_branch:
        await _take_over(tree, git, remote, origin.left_branch)


async def from_pull_request(
    tree: Tree, git: Git, forges: Forges, checkout: Checkout, origin: Origin, pull: PullRequest
) -> None:
    """Fill in a new record for a thread on a pull request."""
    record = tree.record
    remote = await _remote_with(tree, git, forges, checkout, origin)
    record.remote, record.base_is_remote, record.base_branch = remote.name, True, pull.base_branch
    record.pull_request, record.head_branch = pull.number, pull.head_branch
    record.from_fork = pull.from_fork
    record.branch = await _free_name(git, f"pr {pull.number} {origin.text}", origin)
    try:
        record.base = record.followed = await following.fetch_theirs(tree, git, remote, pull)
    except LaunchFailed as error:
        raise Declined(branch_wording.PULL_REQUEST_UNFETCHED, str(error)) from None


async def _take_over(tree: Tree, git: Git, remote: Remote, name: str) -> None:
    """Go on with the branch that the thread pushed from another host, if it did."""
    try:
        await remote.fetch(f"refs/heads/{name}", tree.pin("theirs"))
    except LaunchFailed:
        return
    if not await git.commit(f"refs/heads/{name}"):
        tree.record.branch = name
    tree.record.head_branch = name
    tree.record.base = await git("merge-base", tree.record.base, tree.pin("theirs"))


async def _remote_with(
    tree: Tree, git: Git, forges: Forges, checkout: Checkout, origin: Origin
) -> Remote:
    """Find the remote that is the repository in which the thread is."""
    usual = checkout.base.remote or "origin"
    for name in sorted((await git("remote")).split(), key=usual.__ne__):
        try:
            hosted = await hosting(git, forges, name)
        except ChatError as error:
            raise Declined(branch_wording.FORGE_UNREACHABLE, str(error)) from None
        if hosted and hosted.is_home_of(origin):
            return Remote(tree.launcher, checkout.repository, name, hosted)
    why = f"no remote of {checkout.repository} is that repository; give its channel a `workdir`"
    raise Declined(branch_wording.OTHER_REPOSITORY, why)


async def _free_name(git: Git, words: str, origin: Origin) -> str:
    local = await git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads")
    remote = await git("for-each-ref", "--format=%(refname:lstrip=3)", "refs/remotes")
    return branch.branch_name(words, origin.thread_id, {*local.split(), *remote.split()})
