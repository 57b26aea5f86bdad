"""Gives each turn its thread's folder, and carries out the commands about its branch."""

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from dataclasses import replace

import structlog

from connector.agents.forges import Forges
from connector.agents.worktree import commands, following, making, measuring, starting
from connector.agents.worktree.checkout import Checkout
from connector.agents.worktree.git import Git, session
from connector.agents.worktree.locks import locked
from connector.agents.worktree.trees import Place, Record, Tree, place_of
from connector.ports import Failure, Launcher, LaunchFailed, PullRequest, Turn, Workspace
from connector.ports.branches import Declined, Order, Origin, Reply, Review
from connector.ports.settings import AgentSettings
from connector.rules import branch
from connector.rules import branch_wording as words

log = structlog.get_logger()

REVIEW_SECONDS = 120


class Worktrees:
    def __init__(
        self,
        settings: AgentSettings,
        launcher: Launcher,
        checkout: Checkout,
        forges: Forges,
        emails: Mapping[str, str],  # by person
    ) -> None:
        self.checkout = checkout
        self.workdir = settings.workdir
        self._settings = settings
        self._launcher = launcher
        self._forges = forges
        self._emails = emails
        self._entered: dict[int, Tree] = {}  # by thread

    @asynccontextmanager
    async def enter(self, turn: Turn, left_branch: str | None = None) -> AsyncIterator[Workspace]:
        origin = replace(Origin.of(turn.thread_id, turn.line), left_branch=left_branch)
        place = self._place(origin)
        async with locked(place.turn_lock, self._launcher.clock):
            with _blaming(place):
                if not place.path.exists():
                    turn.show("", "making a worktree")
                tree = await self._prepare(place, origin)
                workspace = replace(
                    self._workspace(tree, origin, turn.credentials), folder=turn.folder
                )
                if tree.record.stage == "checked_out" and self._settings.setup:
                    turn.show("", "setting up the worktree")
                    await self._set_up(workspace, turn.credentials)
                tree.save("ready")
            self._entered[turn.thread_id] = tree
            try:
                yield workspace
            finally:
                del self._entered[turn.thread_id]

    @asynccontextmanager
    async def visit(self, origin: Origin) -> AsyncIterator[Workspace]:
        """Keep the folder for the operator's terminal. The thread's turns go on meanwhile."""
        place, clock = self._place(origin), self._launcher.clock
        async with locked(place.visit_lock, clock, shared=True):
            with _blaming(place):
                tree = place.read(self._launcher)
                if not (tree and tree.present) or self._needs_converting(tree):
                    async with locked(place.turn_lock, clock):
                        tree = await self._prepare(place, origin)
            assert tree
            yield tree.workspace(self.checkout.prefix)

    def is_confined(self, origin: Origin) -> bool:
        """Whether a sandboxed agent has had the thread's folder."""
        with _blaming(place := self._place(origin)):
            tree = place.read(self._launcher)
        return tree is not None and tree.record.clone

    def orientation(self, turn: Turn) -> Sequence[str]:
        record = self._entered[turn.thread_id].record
        return words.orientation(
            record.branch,
            record.remarks,
            on_pull_request=record.pull_request is not None,
            from_fork=record.from_fork,
            public=record.public,
        )

    async def review(self, turn: Turn, *, answered: bool) -> Review:
        tree = self._entered[turn.thread_id]
        record, change = tree.record, None
        record.told_in = turn.line["id"] if answered else None
        try:
            limit = self._launcher.clock.timeout(REVIEW_SECONDS)
            async with limit, tree.outside() as git, tree.inside() as inside:
                status = await measuring.status(tree, inside, await git.commit(record.base_ref))
            record.state, change = status.fingerprint, status.change
            tree.save()
        except (LaunchFailed, OSError, ValueError) as error:  # the answer matters more
            why = str(error) or "it took too long"
            log.warning("cannot measure a thread's change", path=str(tree.path), why=why)
        return Review(record.remarks, change, is_news=record.state != record.told_state)

    async def carry_out(self, order: Order) -> Reply:
        place, base = self._place(order.origin), self.checkout.base.branch
        async with locked(place.turn_lock, self._launcher.clock), self._git() as git:
            with _blaming(place):
                if not (tree := await self._existing(place, git)):
                    is_diff = order.name == "diff"
                    return Reply(words.NOTHING_CHANGED if is_diff else words.NOTHING_TO_PUSH)
                await self._give_folder(tree, git)
                if order.name == "diff":
                    return await commands.diff(tree, git, order)
                publish = commands.pr if order.name == "pr" else commands.push
                return await publish(tree, git, self._forges, order, base)

    async def _prepare(self, place: Place, origin: Origin) -> Tree:
        async with self._git() as git:
            tree = await self._existing(place, git)
            is_on_an_issue = tree is not None and tree.record.pull_request is None
            pull = None if is_on_an_issue else await self._forges.pull_request_of(origin)
            if pull and pull.from_fork:
                self._check_fork(origin)
            if tree:
                _forget_what_was_told(tree.record, origin)
                theirs = await following.refresh(tree, git, self._forges, pull)
            else:
                tree = await self._start(place, git, origin, pull)
                theirs = await git.commit(tree.pin("theirs"))
            await self._give_folder(tree, git)
            await following.follow(tree, git, theirs)
            tree.save()
            return tree

    async def _existing(self, place: Place, git: Git) -> Tree | None:
        """Read the record, unless neither a folder nor a branch is left of it."""
        tree = place.read(self._launcher)
        return tree if tree and (tree.present or await making.kept_commit(tree, git)) else None

    async def _start(
        self, place: Place, git: Git, origin: Origin, pull: PullRequest | None
    ) -> Tree:
        record = Record(repository=self.checkout.repository, branch="", base="", base_branch="")
        record.clone = self._launcher.sandboxed
        tree = Tree(place.path, record, self._launcher)
        await git("update-ref", "-d", tree.pin("theirs"))
        if pull:
            await starting.from_pull_request(tree, git, self._forges, self.checkout, origin, pull)
        else:
            await starting.from_base(tree, git, self._forges, self.checkout, origin)
        await making.begin(tree, git)
        return tree

    async def _give_folder(self, tree: Tree, git: Git) -> None:
        if not tree.present:
            await making.check_out(tree, git, self.checkout.prefix)
        elif self._needs_converting(tree):
            await making.convert_to_clone(tree, git)

    def _needs_converting(self, tree: Tree) -> bool:
        is_linked = not tree.record.clone
        return (self._launcher.sandboxed and is_linked) or making.is_half_converted(tree)

    def _check_fork(self, origin: Origin) -> None:
        if not self._forges.by_chat[origin.chat].allows_forks:
            raise Declined(words.NO_FORKS, f"`chat.{origin.chat}.forks` is off")
        if not self._launcher.sandboxed:
            raise Declined(words.NO_FORKS, "a fork needs `sandbox.enabled`")

    def _workspace(self, tree: Tree, origin: Origin, own: Mapping[str, str] | None) -> Workspace:
        """The asker is the author of the commits, unless the configuration names another."""
        committer = author = self.checkout.committer
        if not origin.scheduled:
            email = self._emails.get(f"{origin.chat}:{origin.sender}", "")
            author = branch.author(origin.asker, origin.chat, origin.sender, email)
        env = {
            f"GIT_{role}_{part}": value
            for role, person in (("AUTHOR", author), ("COMMITTER", committer))
            for part, value in zip(("NAME", "EMAIL"), person, strict=True)
        }
        env = {key: env[key] for key in env if key not in {*self._settings.env, *(own or ())}}
        return replace(tree.workspace(self.checkout.prefix), env=env)

    async def _set_up(self, workspace: Workspace, own: Mapping[str, str] | None) -> None:
        env = self._launcher.environment(own) | {"CONNECTOR_CHECKOUT": str(self._settings.workdir)}
        await self._launcher.run("`agent.setup`", self._settings.setup, workspace, env)

    def _place(self, origin: Origin) -> Place:
        return place_of(self._launcher.state_dir, self.checkout.repository, origin.thread_id)

    def _git(self) -> AbstractAsyncContextManager[Git]:
        return session(self._launcher.with_sandbox(False), Workspace(self._settings.workdir))


def _forget_what_was_told(record: Record, origin: Origin) -> None:
    if record.told_in not in (None, origin.request_id):
        record.remarks, record.told_state, record.told_in = [], record.state, None


@contextmanager
def _blaming(place: Place) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise LaunchFailed(Failure(f"the worktree {place.path} is unusable: {error}")) from None
