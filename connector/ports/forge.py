"""The ability of a chat that also hosts git repositories and their pull requests."""

from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable


@dataclass(frozen=True, slots=True, kw_only=True)
class Repository:
    """One of the repositories that a forge is configured to serve, as it is now."""

    channel: str  # as `Message.channel` names it
    name: str  # for people: "acme/shop"
    git_url: str  # http(s), at the configured forge's own address, with no login in it
    default_branch: str
    public: bool  # anyone can read it. True where the forge leaves that in doubt


@dataclass(frozen=True, slots=True)
class GitLogin:
    """What git sends to `Repository.git_url`, as HTTP Basic authentication."""

    user: str
    password: str = field(repr=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class PullRequest:
    number: int
    url: str  # its web page
    open: bool  # neither merged nor closed
    base_branch: str  # what it would be merged into
    head_branch: str  # what it proposes. May be empty if that branch is gone
    head_ref: str  # where the base repository serves its head, a fork's too: "refs/pull/7/head"
    from_fork: bool  # its head is in another repository, or in one that has been deleted


@runtime_checkable
class Forge(Protocol):
    """A chat that hosts repositories. Its `ChatPlugin` must also say `forge=True`.

    Workers and commands call these too, on an adapter that never listens. As with `Chat`, each
    call makes one try and raises a `ChatError`. Its message may be shown in a thread.
    """

    allows_forks: bool  # the operator lets the agent work on pull requests from forks

    async def repository_at(self, remote: str) -> Repository | None:
        """Find the configured repository that a git remote's address names, or None.

        The address may have any of git's forms: `https://HOST/acme/shop.git`, with or without a
        login or the `.git`; `ssh://git@HOST:2222/acme/shop`; `git@HOST:acme/shop.git`; a path.
        Letter case does not count, and a repository's earlier name still finds it. An address of
        another host is None without any call, and no call ever goes to the address itself.
        """

    async def git_login(self, repository: Repository) -> GitLogin:
        """The bot's login for fetching and pushing. It is asked for anew at each use."""

    async def pull_request_of(self, channel: str, thread: str) -> PullRequest | None:
        """Read the pull request that a thread is on, as it is now. None for an issue's thread.

        `channel` and `thread` are a `Message`'s. A thread on a diff is on its pull request too.
        """

    async def find_pull_request(self, repository: Repository, branch: str) -> PullRequest | None:
        """Find the pull request from this branch of the repository itself, never of a fork.

        One that is closed or merged counts, whatever its base. Of several, an open one goes first.
        """

    async def open_pull_request(
        self, repository: Repository, *, branch: str, base: str, title: str, description: str
    ) -> PullRequest:
        """Propose to merge `branch`, which has been pushed, into `base`.

        If the forge says that the branch has a pull request already, return that one. The title is
        one line of plain text and the description Markdown; both hold people's and the agent's
        words. So, as in a `Post`, nothing in them may ping anyone, close an issue or load an image.
        """
