"""Which rows we ask Basecamp for, and how a row becomes a pointer."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import AwareDatetime

from connector.chats.basecamp.payloads import Event, InboxItem, Payload
from connector.ports import Message

# These matter even when they do not address the bot: "yes" may answer its question.
REPLIES = ("comment.created", "chat.line.created")
TYPES = (
    *REPLIES,
    "message.created",
    "todo.created",
    "card.created",
    "question.answer.created",
    "todo.assignment_changed",
    "card.assignment_changed",
    "comment.content_changed",
    "message.content_changed",
    "todo.description_changed",
    "card.content_changed",
    "boost.created",
)
# Titles hold no markup. Only the inbox knows whether a name typed into one means the bot.
TITLE_TYPES = ("message.subject_changed", "todo.content_changed", "card.title_changed")
REASONS = ("mentioned", "assigned", "pinged", "subscribed", "boosted")


class Pointer(Payload):
    """The `ref` of a message that is yet to be looked up."""

    event: Event
    reason: str | None = None
    seen_at: AwareDatetime  # by our clock


@dataclass(frozen=True, slots=True)
class Row:
    number: int  # what `since` counts in
    event: Event
    reason: str | None = None

    def as_pointer(self, now: datetime) -> Message:
        event = self.event
        return Message(
            channel=str(event.bucket_id),
            thread=str(event.recording_id),
            # The event's id, since one mention inside a Ping makes two inbox items.
            message_id=str(event.id),
            sender=event.creator_id,
            sender_name="",
            text="",
            made_at=event.created_at,
            ref=Pointer(event=event, reason=self.reason, seen_at=now).model_dump(mode="json"),
            pointer=True,
        )


@dataclass(frozen=True, slots=True)
class Source:
    """An agent's inbox, or the whole account's event feed."""

    inbox: bool
    me: str

    @property
    def name(self) -> str:
        """Identify the source in a checkpoint. Another source's positions mean nothing here."""
        return f"{'inbox' if self.inbox else 'events'}:{self.me}"

    @property
    def types(self) -> tuple[str, ...]:
        return TYPES + TITLE_TYPES if self.inbox else TYPES

    @property
    def filters(self) -> dict[str, str]:
        narrowing = {"reasons": ",".join(REASONS)} if self.inbox else {"exclude_performers": "self"}
        return {"types": ",".join(self.types), **narrowing}

    def read(self, data: Any) -> Row:
        if self.inbox:
            item = InboxItem.read(data)
            return Row(item.addressing_id, item.event, item.reason)
        event = Event.read(data)
        return Row(event.id, event)

    def concerns_us(self, row: Row) -> bool:
        event = row.event
        if self.me in (event.creator_id, event.performed_by_id):
            return False
        return row.reason != "subscribed" or event.event_type in REPLIES


def place_of(row: Any) -> tuple[str, str]:
    """Return the channel and the id of a row that cannot be read, as far as it gives them."""
    event = row.get("event", row) if isinstance(row, dict) else None
    ids = (event.get(key) if isinstance(event, dict) else None for key in ("bucket_id", "id"))
    channel, message_id = (str(each)[:50] if isinstance(each, int | str) else "" for each in ids)
    return channel, message_id
