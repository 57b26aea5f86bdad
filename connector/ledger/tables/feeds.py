"""How far each chat has been read, and how that is going."""

from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from typing import TypedDict, Unpack

import sqlalchemy as sa

from connector.ledger.engine.transaction import Tx
from connector.ledger.schema import feeds, given, storable
from connector.ledger.tables import notes
from connector.rules.ids import channel_id
from connector.rules.message import Opaque
from connector.rules.units import iso

_SKIPPED, _CHANNEL_ERRORS = "skipped", "channel errors"  # the owners of their notes
_MOST_SKIPPED, _SKIPPED_SHOWN_FOR = 10, timedelta(days=7)
_UPDATE = sa.update(feeds).where(feeds.c.chat == given("row"))


@dataclass(frozen=True, slots=True)
class Skipped:
    """An event that made no sense, or could not be read."""

    at: str  # in ISO 8601
    channel: str
    message_id: str
    why: str


@dataclass(frozen=True, slots=True)
class FeedState:
    chat: str
    checkpoint: Opaque | None = None
    polled_at: datetime | None = None
    error: str | None = None
    gap: str | None = None


class Changes(TypedDict, total=False):
    checkpoint: Opaque
    polled_at: datetime
    error: str | None
    gap: str


def get(tx: Tx, chat: str) -> FeedState:
    return tx.first(FeedState, sa.select(feeds).where(feeds.c.chat == chat)) or FeedState(chat)


def update(tx: Tx, chat: str, /, **values: Unpack[Changes]) -> None:
    if not tx.execute(_UPDATE, row=chat, **values).rowcount:
        tx.execute(sa.insert(feeds), chat=chat, **values)


def add_skipped(tx: Tx, chat: str, channel: str, message_id: str, why: str) -> None:
    new = Skipped(iso(tx.now), *(storable(text[:200]) for text in (channel, message_id, why)))
    others = [each for each in skipped(tx, chat) if each.message_id != new.message_id]
    notes.put(tx, _SKIPPED, chat, [asdict(each) for each in [*others, new][-_MOST_SKIPPED:]])


def skipped(tx: Tx, chat: str) -> list[Skipped]:
    """The chat's latest, oldest first."""
    latest = (Skipped(**each) for each in notes.get(tx, _SKIPPED, chat) or ())
    return [each for each in latest if each.at > iso(tx.now - _SKIPPED_SHOWN_FOR)]


def set_channel_error(tx: Tx, chat: str, channel: str, error: str | None) -> None:
    notes.put(tx, _CHANNEL_ERRORS, channel_id(chat, channel), error and storable(error))


def channel_errors(tx: Tx, chat: str) -> dict[str, str]:
    every, prefix = notes.every(tx, _CHANNEL_ERRORS), channel_id(chat, "")
    return {key.removeprefix(prefix): why for key, why in every.items() if key.startswith(prefix)}


def forget_channel_errors(tx: Tx) -> None:
    for key in notes.every(tx, _CHANNEL_ERRORS):
        notes.put(tx, _CHANNEL_ERRORS, key, None)
