"""The operator's checkout, which `agent.workdir` names. Its files and its HEAD are never moved."""

import re
from dataclasses import dataclass
from pathlib import Path

from connector.agents.worktree.git import Git, session
from connector.ports import Launcher, LaunchFailed, UsageError, Workspace

_NOBODY = ("connector", "connector@connector.invalid")


@dataclass(frozen=True, slots=True)
class Base:
    """What `agent.base` names."""

    branch: str  # empty for whatever the checkout is on
    remote: str | None = None


@dataclass(frozen=True, slots=True)
class Checkout:
    repository: Path  # its .git folder
    prefix: str  # the path from its root to `agent.workdir`
    base: Base
    committer: tuple[str, str]  # the operator's name and address, as git has them there
    advised_base: str | None  # a remote's default branch


async def locate(launcher: Launcher, workdir: Path, base: str = "") -> Checkout:
    """Find the repository around `workdir`. Raises `UsageError` unless threads can start there."""
    try:
        async with session(launcher.with_sandbox(False), Workspace(workdir)) as git:
            await git("rev-parse", "--verify", "HEAD")
            repository = workdir / await git("rev-parse", "--git-common-dir")
            identity = await git.maybe("-c", "user.useConfigOnly", "var", "GIT_COMMITTER_IDENT")
            named = re.match(r"(.+) <(.+)>", identity or "")
            remotes = (await git("remote")).split()
            return Checkout(
                repository.resolve(),
                await git("rev-parse", "--show-prefix"),
                await _base(git, base, remotes, workdir),
                (named[1], named[2]) if named else _NOBODY,
                await _default_branch(git, remotes),
            )
    except LaunchFailed as error:
        raise UsageError(
            f"`agent.worktree` needs git, and a repository with a commit at {workdir} ({error}). "
            "Change `agent.workdir`, or switch worktrees off."
        ) from None


async def _base(git: Git, name: str, remotes: list[str], workdir: Path) -> Base:
    for remote in sorted(remotes, key=len, reverse=True):
        branch = name.removeprefix(f"{remote}/")
        is_valid = await git.maybe("check-ref-format", f"refs/heads/{branch}") is not None
        if branch not in (name, "HEAD") and is_valid:
            return Base(branch, remote)
    if name and not await git.commit(f"refs/heads/{name}"):
        example = await _default_branch(git, remotes) or "origin/main"
        raise UsageError(
            f"`agent.base` is {name!r}, which is no branch of {workdir} or of one of its remotes. "
            f'Write REMOTE/BRANCH, such as "{example}".'
        )
    return Base(name)


async def _default_branch(git: Git, remotes: list[str]) -> str | None:
    for remote in sorted(remotes, key="origin".__ne__):
        head = await git.maybe("symbolic-ref", f"refs/remotes/{remote}/HEAD")
        usual = (f"refs/remotes/{remote}/{name}" for name in ("main", "master", "trunk"))
        for ref in filter(None, (head, *usual)):
            if await git.commit(ref):
                return ref.removeprefix("refs/remotes/")
    return None
