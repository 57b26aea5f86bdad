"""`diff`, `push` and `pr`. Each is safe to repeat, wherever a crash has cut it short."""

import shlex
from dataclasses import dataclass
from functools import partial

from connector.agents.forges import Forges, Hosted
from connector.agents.worktree import following, measuring
from connector.agents.worktree.git import Git, command
from connector.agents.worktree.measuring import Status
from connector.agents.worktree.remotes import Remote, remote_of
from connector.agents.worktree.trees import Tree
from connector.ports import ChatError, File, LaunchFailed, PullRequest
from connector.ports.branches import Declined, Order, Reply
from connector.rules import branch
from connector.rules import branch_wording as words


async def diff(tree: Tree, git: Git, order: Order) -> Reply:
    async with tree.inside() as inside:
        status = await measuring.status(tree, inside, await git.commit(tree.record.base_ref))
        patch = await measuring.patch(inside, status, max(order.max_file, words.LONGEST_PATCH) + 1)
    if not status.files:
        return Reply(words.NOTHING_CHANGED, status.change)
    if words.fits_in_a_post(patch):
        return Reply(words.short_diff(status.change, patch), status.change)
    if len(patch) > order.max_file:
        return Reply(words.cut_diff(status.change, status.files, patch), status.change)
    file = File(f"{tree.record.remote_branch.rpartition('/')[2][-40:]}.patch", patch)
    return Reply(words.attached_diff(status.change, status.files), status.change, file)


async def push(tree: Tree, git: Git, forges: Forges, order: Order, base: str) -> Reply:
    """`base` is the branch that `agent.base` names, which is never pushed to."""
    remote, pull = await _destination(tree, git, forges, order, base)
    work = await _bring_home(tree, git)
    said = await _push(tree, git, remote, work) if work.subjects else words.NOTHING_TO_PUSH
    return work.reply(said, pull)


async def pr(tree: Tree, git: Git, forges: Forges, order: Order, base: str) -> Reply:
    remote, pull = await _destination(tree, git, forges, order, base)
    if not (hosted := remote.hosted):
        why = f"no forge lists the repository at {remote.name!r}"
        fix = "add it to a GitHub or Gitea chat's `repositories`, as docs/workspaces.md describes"
        raise Declined(words.NO_FORGE, f"{why}; {fix}")
    work = await _bring_home(tree, git)
    if work.subjects:
        await _push(tree, git, remote, work)
    elif not pull:
        return work.reply(words.NOTHING_TO_PUSH)
    try:
        pull = pull or await _open(tree, forges, hosted, order, work.subjects)
    except ChatError as error:
        raise Declined(words.not_opened(str(error)), str(error)) from None
    return work.reply(words.proposed(pull.number, pull.url, work.status.change), pull)


@dataclass(frozen=True, slots=True)
class _Work:
    """The thread's branch, with its commits in the operator's repository."""

    commit: str
    subjects: list[str]  # oldest first
    status: Status
    caveats: list[str]

    def reply(self, said: str, pull: PullRequest | None = None) -> Reply:
        text = "\n\n".join([said, *self.caveats])
        return Reply(text, self.status.change, pull_request=pull.url if pull else None)


async def _destination(
    tree: Tree, git: Git, forges: Forges, order: Order, base: str
) -> tuple[Remote, PullRequest | None]:
    """Find where the branch goes, and its pull request if it has one. Raises `Declined`."""
    record = tree.record
    pull = await forges.pull_request_of(order.origin)
    if record.from_fork:
        raise Declined(words.NEVER_TO_A_FORK)
    if record.remote not in (await git("remote")).split():
        raise Declined(words.no_remote(record.remote))
    try:
        remote = await remote_of(tree, git, forges, push=True)
    except LaunchFailed as error:
        raise Declined(words.FORGE_UNREACHABLE, str(error)) from None
    if pull and not (remote.hosted and remote.hosted.is_home_of(order.origin)):
        raise Declined(words.OTHER_REPOSITORY, f"the remote {record.remote!r} pushes elsewhere")
    # The branch is the idempotency key: once it is pushed, any pull request of it is the thread's.
    if remote.hosted and not pull and await git.commit(tree.pin("theirs")):
        pull = await forges.pull_request_from(remote.hosted, record.remote_branch)
    if pull and not pull.open:
        raise Declined(words.closed_pull_request(pull.url))
    protected = [record.base_branch, base]
    protected += [remote.hosted.repository.default_branch] if remote.hosted else []
    if record.remote_branch in protected:
        raise Declined(words.never_to(record.remote_branch))
    return remote, pull


async def _bring_home(tree: Tree, git: Git) -> _Work:
    record, base_now = tree.record, await git.commit(tree.record.base_ref)
    async with tree.inside() as inside:
        status = await measuring.status(tree, inside, base_now)
        if not (commit := await inside.commit(f"refs/heads/{record.branch}")):
            raise Declined(words.branch_is_gone(record.branch))
        if record.clone:
            await _copy_commits(tree, inside, git, commit)
    published = [record.base, *([base_now] if base_now and record.base_is_remote else [])]
    log = await git("rev-list", "--reverse", "--format=%s", commit, "--not", *published, "--")
    caveats = [words.UNCOMMITTED] * status.unsaved
    if status.checked_out != record.branch:
        caveats.append(words.elsewhere(status.checked_out))
    return _Work(commit, log.split("\n")[1::2], status, caveats)


async def _copy_commits(tree: Tree, inside: Git, git: Git, commit: str) -> None:
    """Copy a clone's commits as a plain pack, since a fetch would run git there, unconfined."""
    wanted = shlex.join(["printf", r"%s\n", commit, f"^{tree.record.base}"])
    packing = command("pack-objects", "--quiet", "--revs", "--local", "--stdout")
    file = tree.path.with_suffix(".pack")
    try:
        with file.open("wb") as pack:
            await inside.stream(f"{wanted} | {packing}", pack, "git pack-objects")
        unpacking = command("unpack-objects", "-q", "--strict")
        await git.shell(f"{unpacking} < {shlex.quote(str(file))}", "git unpack-objects")
    finally:
        file.unlink(missing_ok=True)
    await git("update-ref", tree.pin("ours"), commit)


async def _push(tree: Tree, git: Git, remote: Remote, work: _Work) -> str:
    """Push, and say how that went. Raises `Declined`."""
    name, theirs = tree.record.remote_branch, work.commit
    try:
        await remote.push(work.commit, name)
    except LaunchFailed as refusal:
        try:
            theirs = await following.fetch_theirs(tree, git, remote, None)
        except LaunchFailed:
            raise Declined(words.not_pushed(name), str(refusal)) from None
        if not await git.contains(theirs, work.commit):
            is_ahead = await git.contains(work.commit, theirs)
            said = words.not_pushed(name) if is_ahead else words.would_need_force(name)
            raise Declined(said, str(refusal)) from None
    await git("update-ref", tree.pin("theirs"), theirs)
    await git.maybe("update-ref", tree.record.tracking_ref, theirs)
    return words.pushed(remote.name, work.commit, work.status.change)


async def _open(
    tree: Tree, forges: Forges, hosted: Hosted, order: Order, subjects: list[str]
) -> PullRequest:
    record, repository = tree.record, hosted.repository
    quotes = hosted.is_home_of(order.origin) or not repository.public
    opening = partial(
        hosted.forge.open_pull_request,
        branch=record.remote_branch,
        base=record.base_branch if record.base_is_remote else repository.default_branch,
        title=branch.title(order.story, subjects),
        description=branch.description(order.story, subjects, order.origin.asker, quotes=quotes),
    )
    return await forges.retrying(opening, repository)
