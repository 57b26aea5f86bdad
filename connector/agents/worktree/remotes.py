"""Fetching and pushing, always from the operator's repository and never from a thread's folder."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from connector.agents.forges import Forges, Hosted
from connector.agents.worktree.git import Git, command, session
from connector.agents.worktree.locks import locked
from connector.agents.worktree.trees import Tree, repository_lock, top_of
from connector.ports import ChatError, Failure, Launcher, LaunchFailed, Workspace

FETCH_SECONDS = 300
PUSH_SECONDS = 600


@dataclass(frozen=True, slots=True)
class Remote:
    """If a configured forge hosts it, the bot's login is used. Otherwise the operator's own is."""

    launcher: Launcher
    repository: Path
    name: str
    hosted: Hosted | None

    async def fetch(self, ref: str, into: str) -> None:
        """Raises `LaunchFailed`."""
        # Two fetches into one ref would trip over each other.
        lock = repository_lock(self.launcher.state_dir, self.repository, "fetch")
        only_that = ("--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap=")
        async with locked(lock, self.launcher.clock):
            await self._call("fetch", only_that, f"+{ref}:{into}", FETCH_SECONDS)

    async def push(self, commit: str, branch: str) -> None:
        """Add to the branch, never by force. Raises `LaunchFailed`."""
        only_that = ("--no-follow-tags", "--recurse-submodules=no")
        await self._call("push", only_that, f"{commit}:refs/heads/{branch}", PUSH_SECONDS)

    async def _call(self, verb: str, flags: tuple[str, ...], refspec: str, seconds: int) -> None:
        address = self.hosted.repository.git_url if self.hosted else self.name
        # A hook would be given the login.
        line = command("-c", "core.hooksPath=/dev/null", verb, *flags, "--", address, refspec)
        outside, top = self.launcher.with_sandbox(False), Workspace(top_of(self.repository))
        try:
            login = await self._login()
            async with outside.clock.timeout(seconds), session(outside, top, login) as git:
                await git.shell(line, f"git {verb}")
        except TimeoutError:
            raise LaunchFailed(Failure(f"`git {verb}` did not finish in {seconds} s")) from None
        except ChatError as error:
            raise LaunchFailed(Failure(f"the forge gave no login: {error}")) from None

    async def _login(self) -> Mapping[str, str]:
        """Build variables that give one git command the login, for that one address."""
        if self.hosted is None:
            return {}
        url = self.hosted.repository.git_url
        login = await self.hosted.forge.git_login(self.hosted.repository)
        basic = base64.b64encode(f"{login.user}:{login.password}".encode()).decode()
        settings = [
            (f"http.{url}.extraHeader", ""),  # drops the operator's own
            (f"http.{url}.extraHeader", f"Authorization: Basic {basic}"),
            (f"http.{url}.followRedirects", "false"),
            ("credential.helper", ""),
        ]
        env = {"GIT_CONFIG_COUNT": str(len(settings))}
        for number, (key, value) in enumerate(settings):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return env


async def hosting(git: Git, forges: Forges, remote: str, *, push: bool = False) -> Hosted | None:
    """Find the configured repository that a remote names. Raises `ChatError`."""
    address = await git.maybe("remote", "get-url", *["--push"] * push, "--", remote)
    return await forges.hosting(address) if address else None


async def remote_of(tree: Tree, git: Git, forges: Forges, *, push: bool = False) -> Remote:
    """Raises `LaunchFailed` if a forge cannot be asked whether it hosts the remote."""
    name = tree.record.remote
    try:
        hosted = await hosting(git, forges, name, push=push)
    except ChatError as error:
        raise LaunchFailed(Failure(f"the forge did not answer: {error}")) from None
    return Remote(tree.launcher, tree.record.repository, name, hosted)
