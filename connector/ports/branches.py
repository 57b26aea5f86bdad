"""What a workspace provider may add to turns, and to the commands about a thread's branch.

Only the pipeline uses these. They are not for plug-ins.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self, runtime_checkable

from connector.ports.agent import Turn
from connector.rules.branch import Change, Story
from connector.rules.message import File
from connector.rules.outcome import Failure
from connector.rules.request import SCHEDULE
from connector.system.launcher import LaunchFailed


class Declined(LaunchFailed):
    """The request cannot be done. Its thread gets `notice`, and the operator also sees `why`."""

    def __init__(self, notice: str, why: str = "") -> None:
        super().__init__(Failure(why, notice=notice))


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a request was made, and by whom."""

    thread_id: int
    request_id: int
    chat: str
    channel: str
    thread: str
    sender: str
    asker: str  # the sender's name
    text: str
    left_branch: str | None = None  # the one that the thread had on another host

    @classmethod
    def of(cls, thread_id: int, line: Mapping[str, Any]) -> Self:
        """Read a request line."""
        chat, channel, thread = (line.get(key, "") for key in ("chat", "channel", "thread"))
        asker = line.get("sender_name") or line["sender"]
        return cls(
            thread_id, line["id"], chat, channel, thread, line["sender"], asker, line["text"]
        )

    @property
    def scheduled(self) -> bool:
        return self.sender.startswith(SCHEDULE)


@dataclass(frozen=True, slots=True)
class Review:
    """How a turn has left its workspace."""

    remarks: Sequence[str] = ()  # sentences of Markdown that the thread has yet to hear
    change: Change | None = None
    is_news: bool = False  # this turn changed something


@runtime_checkable
class Reviews(Protocol):
    """Both are called while the turn's workspace is entered."""

    def orientation(self, turn: Turn) -> Sequence[str]:
        """Paragraphs that tell the agent where it works."""

    async def review(self, turn: Turn, *, answered: bool) -> Review:
        """Measure the change. If the turn has `answered`, the remarks count as told."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Order:
    """One of the commands `diff`, `push` and `pr`."""

    name: str
    origin: Origin
    story: Story
    max_file: int  # bytes; 0 where the chat takes no files


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    change: Change | None = None
    file: File | None = None
    pull_request: str | None = None  # its address


@runtime_checkable
class KeepsBranches(Protocol):
    async def carry_out(self, order: Order) -> Reply:
        """Raises `LaunchFailed`. It is safe to repeat, wherever it was cut short."""
