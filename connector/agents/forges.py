"""The chats that host repositories, as the workspaces use them."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, stop_after_attempt

from connector import plugins
from connector.clock import Clock
from connector.ports import ChatError, Forge, PullRequest, Repository, Unavailable
from connector.ports.branches import Declined, Origin
from connector.rules import branch_wording

T = TypeVar("T")

TRIES = 7  # about a minute, unless the forge asks for longer pauses
_LONGEST_PAUSE = 120.0  # seconds


@dataclass(frozen=True, slots=True)
class Hosted:
    chat: str
    forge: Forge
    repository: Repository

    def is_home_of(self, origin: Origin) -> bool:
        """Whether the thread is one of this repository's issues or pull requests."""
        return (self.chat, self.repository.channel) == (origin.chat, origin.channel)


@dataclass(frozen=True, slots=True)
class Forges:
    by_chat: Mapping[str, Forge] = field(default_factory=dict)
    clock: Clock = field(default_factory=Clock)

    async def hosting(self, address: str) -> Hosted | None:
        """Find the configured repository at a remote's address. Raises `ChatError`."""
        for chat, forge in self.by_chat.items():
            if repository := await self.retrying(forge.repository_at, address):
                return Hosted(chat, forge, repository)
        return None

    async def pull_request_of(self, origin: Origin) -> PullRequest | None:
        """Read the pull request that a thread is on, if any. Raises `Declined`."""
        if origin.scheduled:
            return None
        if forge := self.by_chat.get(origin.chat):
            try:
                return await self.retrying(forge.pull_request_of, origin.channel, origin.thread)
            except ChatError as error:
                raise Declined(branch_wording.FORGE_UNREACHABLE, str(error)) from None
        if origin.chat in plugins.chats.names() and plugins.chats.load(origin.chat).forge:
            why = f"this worker needs [chat.{origin.chat}] in its configuration"
            raise Declined(branch_wording.FORGE_UNREACHABLE, why)
        return None

    async def pull_request_from(self, hosted: Hosted, branch: str) -> PullRequest | None:
        """Find a branch's pull request, open or not. Raises `Declined`."""
        try:
            return await self.retrying(hosted.forge.find_pull_request, hosted.repository, branch)
        except ChatError as error:
            raise Declined(branch_wording.FORGE_UNREACHABLE, str(error)) from None

    async def retrying(self, call: Callable[..., Awaitable[T]], *args: object) -> T:
        """Try a call that is safe to repeat until the forge is available, or for `TRIES`."""
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(Unavailable),
            stop=stop_after_attempt(TRIES),
            wait=_pause,
            sleep=self.clock.sleep,
            reraise=True,
        )
        return await retrying(call, *args)


def _pause(state: RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    asked = error.retry_after if isinstance(error, Unavailable) else None
    return min(asked or 2.0 ** (state.attempt_number - 1), _LONGEST_PAUSE)
