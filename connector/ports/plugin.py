"""What a package registers to add a chat or an agent. docs/plugins.md is the guide."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from connector.clock import Clock
from connector.ports.agent import Agent
from connector.ports.chat import Chat, Notes
from connector.ports.finding import Finding
from connector.rules.controls import Control
from connector.system.launcher import Launcher

if TYPE_CHECKING:
    from connector.ports.settings import AgentSettings, ChatSettings

A = TypeVar("A", bound="AgentSettings")
S = TypeVar("S", bound="ChatSettings")


@dataclass(frozen=True, slots=True)
class IdShape:
    """What one kind of id looks like, so that a name written in its place is caught."""

    pattern: str
    example: str
    normalize: Callable[[str], str] = str  # from how people type it to how the chat reports it

    def matches(self, text: str) -> bool:
        return re.fullmatch(self.pattern, text) is not None


@dataclass(frozen=True, slots=True)
class Link:
    """How to know the message that a link leads to: by its id, or by how its `url` ends."""

    message_id: str | None = None
    url_endings: tuple[str, ...] = ()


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
    channel_name: IdShape | None = None  # for a chat that `ResolvesChannels`
    bot: IdShape | None = None  # the `sender` of a bot, for `allow_bots`, if unlike a person's
    set_up: Callable[[Setup], None] | None = None  # by default, `init` asks for what is required
    # What `init` says to do in chat, at its end. {name} and {id} stand for the bot's.
    first_step: str = "Mention the bot, and say: help"
    # Reads a link that someone has copied, for `why`. By default it must be the `Message.url`.
    read_link: Callable[[str], Link | None] | None = None
    forge: bool = False  # its chat is a `Forge`, so whichever process runs turns opens it too


@dataclass(frozen=True, kw_only=True)
class AgentPlugin(Generic[A]):
    """An agent, registered under the entry-point group `connector.agents`."""

    about: str  # a few words for `init`'s menu
    settings: type[A]  # the keys of `[agent]` that it reads
    open: Callable[[A, Launcher], Agent] | None = None  # starts nothing; imports what is heavy
    pulls_work: bool = False  # it takes requests by itself, so it is never opened
    controls: Callable[[A], Collection[Control]] = lambda _: ()  # what it can do, so configured
    not_in_sandbox: Collection[Control] = ()  # those of them that it cannot do there

    uses_workdir: bool = True  # `init` asks for a working folder, and about worktrees
    asks: tuple[str, ...] = ()  # the keys that `init` asks for, besides the required ones
    profiles: Mapping[str, str] = field(default_factory=dict)  # menu entries that set `profile`

    credentials: tuple[str, ...] = ()  # patterns of the variables that sign in; a 1on1 drops them
    login_folders: tuple[str, ...] = ()  # variables that name a folder with a stored login
    knows_model_host: bool = False  # it adds that to the sandbox, so nobody need list it
    variable_for_key: Callable[[str], str] | None = None  # where `init` puts a key that is pasted

    def __post_init__(self) -> None:
        if self.pulls_work == (self.open is not None):
            raise TypeError("an agent needs either `open` or `pulls_work`")
