"""Matrix events. A server checks their envelope, but anyone can put anything in their content."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

Json = dict[str, Any]
T = TypeVar("T")

MESSAGE = "m.room.message"
ENCRYPTED = "m.room.encrypted"
REDACTION = "m.room.redaction"
MEMBER = "m.room.member"
ENCRYPTION = "m.room.encryption"
REACTION = "m.reaction"
TOMBSTONE = "m.room.tombstone"
STICKER = "m.sticker"
POLL = "org.matrix.msc3381.poll.start"
SHOWN = (MESSAGE, STICKER, POLL)  # to people, in a room's timeline
MALFORMED = "malformed"  # our own type, for an event whose envelope makes no sense

CLOCK_SKEW = timedelta(minutes=15)  # the most that we allow for between our clock and a server's

# In the content of everything that a connector posts: which post it is.
MARKER = "chat_connector.post"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def dig(value: object, kind: type[T], *keys: str) -> T:
    """Follow `keys` into JSON. Return the value if it is a `kind`, or else an empty `kind`."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, kind) else kind()


def storable(text: str) -> str:
    """Replace lone surrogates, which JSON can carry and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


@dataclass(frozen=True, slots=True)
class Event:
    id: str
    type: str
    sender: str
    made_at: datetime
    content: Json  # empty once deleted
    raw: Json

    @property
    def timestamp(self) -> int:
        """`made_at`, as the server gives it."""
        return dig(self.raw, int, "origin_server_ts")

    @property
    def relation(self) -> str:
        return dig(self.content, str, "m.relates_to", "rel_type")

    def target(self, relation: str) -> str | None:
        """Return the id of the event that this one has that relation to."""
        target = dig(self.content, str, "m.relates_to", "event_id")
        return _event_id(target) if self.relation == relation else None

    @property
    def replies_to(self) -> str | None:
        """The event that its sender chose to reply to. In a thread, clients add one unasked."""
        relation = dig(self.content, dict, "m.relates_to")
        if self.relation == "m.thread" and relation.get("is_falling_back"):
            return None
        return _event_id(dig(relation, str, "m.in_reply_to", "event_id"))

    @property
    def emoji(self) -> str:
        """A reaction's emoji. It is outside the ciphertext even where the reaction is encrypted."""
        is_reaction = self.type in (REACTION, ENCRYPTED)
        return storable(dig(self.content, str, "m.relates_to", "key")[:32]) if is_reaction else ""

    @property
    def deletes(self) -> str | None:
        # Before room version 11 only the outer field is checked by the server.
        return _event_id(dig(self.raw, str, "redacts") or dig(self.content, str, "redacts"))

    @property
    def is_locked(self) -> bool:
        """Whether this is still encrypted, and may be a message."""
        return self.type == ENCRYPTED and bool(self.content) and self.relation != "m.annotation"

    @property
    def is_message(self) -> bool:
        """Whether this is a message, as opposed to an edit of one."""
        has_body = isinstance(self.content.get("body"), str)
        return self.type == MESSAGE and has_body and self.relation != "m.replace"

    @property
    def quotable(self) -> Json:
        """Its content, if a history quotes it. A sticker or a poll is put into words."""
        if self.type == STICKER and self.content:
            return {"body": f"[A sticker: {dig(self.content, str, 'body')}]"}
        if self.type == POLL and self.content:
            return {"body": f"[A poll]\n{dig(self.content, str, 'org.matrix.msc1767.text')}"}
        return self.content if self.is_message else {}

    def edits(self, original: "Event") -> bool:
        """Whether this is a valid edit of the other. Servers also pass on forged ones."""
        return (
            self.type == MESSAGE
            and self.target("m.replace") == original.id
            and self.sender == original.sender
            and isinstance(self.new_content.get("body"), str)
        )

    @property
    def new_content(self) -> Json:
        return dig(self.content, dict, "m.new_content")

    def is_membership_of(self, user: str) -> bool:
        return self.type == MEMBER and self.raw.get("state_key") == user

    @property
    def earlier_membership(self) -> str:
        return dig(self.raw, str, "unsigned", "prev_content", "membership")

    @property
    def successor(self) -> str | None:
        """The room that this one has been upgraded to, if this event says so."""
        is_upgrade = self.type == TOMBSTONE and self.raw.get("state_key") == ""
        room = storable(dig(self.content, str, "replacement_room"))
        return room if is_upgrade and room.startswith("!") else None

    def is_invitation_of(self, user: str) -> bool:
        return self.is_membership_of(user) and self.content.get("membership") == "invite"

    def is_arrival_of(self, user: str) -> bool:
        """Whether the user joins here. A change of name or picture is a "join" event too."""
        joined = self.is_membership_of(user) and self.content.get("membership") == "join"
        return joined and self.earlier_membership != "join"


def _event_id(text: str) -> str | None:
    return text if text.startswith("$") and text.isascii() and len(text) <= 255 else None


def parse(raws: Iterable[Any]) -> list[Event]:
    return [_parse(raw) for raw in raws]


def _parse(raw: Any) -> Event:
    try:
        event_id, kind, sender = (_text(raw, key) for key in ("event_id", "type", "sender"))
        made_at = _EPOCH + timedelta(milliseconds=raw["origin_server_ts"])
    except (KeyError, TypeError, ValueError, OverflowError):
        return Event(_event_id(dig(raw, str, "event_id")) or "", MALFORMED, "", _EPOCH, {}, {})
    return Event(event_id, kind, sender, made_at, dig(raw, dict, "content"), raw)


def _text(raw: object, key: str) -> str:
    if text := dig(raw, str, key):
        return storable(text)
    raise KeyError(key)
