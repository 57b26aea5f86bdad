"""What a package registers to add a chat or an agent. docs/plugins.md is the guide."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from connector.clock import Clock
from connector.ports.agent import Agent
from connector.ports.chat import Chat, Notes
from connector.ports.finding import Finding

if TYPE_CHECKING:
    from connector.ports.settings import ChatSettings

S = TypeVar("S", bound="ChatSettings")


@dataclass(frozen=True, slots=True)
class IdShape:
    """What one kind of id looks like, so that a name written in its place is caught."""

    pattern: str
    example: str
    normalize: Callable[[str], str] = str  # from how people type it to how the chat reports it

    def matches(self, text: str) -> bool:
        return re.fullmatch(self.pattern, text) is not None


@dataclass(frozen=True)
class ChatContext:
    """What the connector lends to a chat."""

    notes: Notes
    clock: Clock
    folder: Path  # for the chat's own files, hidden from agents. It may not exist yet


class Setup(Protocol):
    """`connector init`, as a chat's questions see it."""

    given: dict[str, Any]  # settings from flags and variables. Those left here are written too
    at_terminal: bool
    clock: Clock

    def say(self, text: str) -> None: ...

    def ask(
        self, key: str, question: str, default: str | None = None, *, secret: bool = False
    ) -> str:
        """Take a setting out of `given`, or else ask the operator for it."""

    def propose(self, **values: Any) -> Any:
        """Make these the chat's settings, and return them validated. The last call is written."""

    def sign_in(self) -> None:
        """Try the proposed settings, and say who the bot is. The chat must be an `Inspects`."""

    def check(self) -> list[Finding]:
        """Run the chat's `doctor` checks with the proposed settings."""

    def retrying(self, step: Callable[[], None]) -> None:
        """Run `step`. If a setting is invalid or the chat refuses it, offer to run it again."""


@dataclass(frozen=True, kw_only=True)
class ChatPlugin(Generic[S]):
    """A chat, registered under the entry-point group `connector.chats`."""

    about: str  # a few words for `init`'s menu
    settings: type[S]  # its `[chat.NAME]` table
    open: Callable[[S, ChatContext], Chat]  # does no I/O. Import a heavy adapter in here
    person: IdShape
    channel: IdShape
    set_up: Callable[[Setup], None] | None = None  # by default, `init` asks for what is required


@dataclass(frozen=True, kw_only=True)
class AgentPlugin:
    """An agent, registered under the entry-point group `connector.agents`."""

    about: str  # a few words for `init`'s menu
    open: Callable[..., Agent]  # starts nothing. Import a heavy adapter in here
    pulls_work: bool = False  # it takes requests by itself, and is given no turns
