"""How a test acts as the people in a chat, whichever chat it is."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol


@dataclass(frozen=True)
class Said:
    """A person's message, with the ids that the adapter will report."""

    channel: str
    thread: str
    message_id: str


@dataclass(frozen=True)
class BotPost:
    thread: str | None
    message_id: str
    text: str  # as a reader sees it now, after any edits
    pings: tuple[str, ...] = ()
    file: bytes | None = None
    buttons: tuple[str, ...] = ()  # their labels


class World(Protocol):
    """A fresh channel with the bot, "ana" and "ben" in it. "ana" is the one who is allowed.

    `ChatSuite` needs only `say(text)` and `posts()`. Each other suite says what more it uses.
    """

    name: str  # of the chat's entry point
    channel: str
    settings: Mapping[str, Any]  # the `[chat.NAME]` table
    people: Mapping[str, str]  # name to id

    async def say(
        self,
        text: str,
        *,
        by: str = "ana",
        thread: str | None = None,
        mention: bool = True,
        file: tuple[str, bytes] | None = None,
    ) -> Said:
        """Post as a person: in a new thread, unless one is given."""

    async def edit(self, said: Said, text: str) -> None:
        """Change a message as its sender. It still mentions the bot."""

    async def say_to(self, name: str, text: str, *, thread: str) -> Said:
        """Post as "ana", opening with a mention of that person and with none of the bot."""

    async def reply(self, to: Said, text: str) -> Said:
        """Mention the bot as "ana", in a reply that points at that message."""

    async def say_under(self, post: BotPost, text: str) -> Said:
        """Mention the bot as "ana", under a post that is in no thread, as people there would."""

    async def react(self, post: BotPost, emoji: str) -> None:
        """React as "ana". `emoji` is the character."""

    async def press(self, post: BotPost, label: str) -> None:
        """Press a button as "ana"."""

    async def say_as_bot(self, text: str) -> tuple[Said, str]:
        """Mention our bot as another one. Returns also the id that `allow_bots` would list."""

    async def say_richly(self, text: str, extra: str) -> Said:
        """Mention the bot as "ana", and show `extra` outside the text, as in a table or a card."""

    async def say_nonsense(self) -> None:
        """Put an event into the channel that the adapter can make nothing of."""

    async def add_broken_channel(self) -> str:
        """Put the bot in a further channel, every read of which fails. Returns its id."""

    async def delete(self, post: BotPost) -> None:
        """Delete a post of the bot's, as a moderator would."""

    async def go_away(self) -> None:
        """Make the chat's server refuse connections."""

    async def come_back(self) -> None: ...

    async def posts(self) -> list[BotPost]:
        """List all that the bot has posted in the channel, oldest first."""

    async def reactions(self, said: Said) -> list[str]: ...

    async def remove_bot(self) -> None: ...
