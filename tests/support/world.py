"""One way to act as people in any chat, for the port's suite, whole runs and the chaos run."""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Said:
    channel: str
    thread: str  # as the adapter will report it
    message_id: str  # as the adapter will report it


@dataclass(frozen=True)
class BotPost:
    thread: str | None
    message_id: str
    text: str  # as a reader sees it now, after any edits
    pings: tuple[str, ...] = ()
    file: bytes | None = None


class World(Protocol):
    """A fresh channel with the bot, "ana" and "ben" in it. "ana" is the one who is allowed."""

    name: str  # of the chat
    channel: str
    settings: dict  # the `[chat.NAME]` table
    people: dict[str, str]  # name to id

    async def say(self, text, *, by="ana", thread=None, mention=True, file=None) -> Said:
        """In a new thread, unless one is given. `file` is (name, bytes)."""

    async def posts(self) -> list[BotPost]:
        """All that the bot has posted in the channel, oldest first."""

    async def reactions(self, said) -> list[str]: ...

    async def remove_bot(self) -> None: ...
