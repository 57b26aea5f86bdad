"""How far each chat has been read, and how that is going."""

from dataclasses import dataclass
from datetime import datetime
from typing import TypedDict, Unpack

import sqlalchemy as sa

from connector.ledger.engine.transaction import Tx
from connector.ledger.schema import feeds
from connector.rules.message import Opaque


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
    if not tx.execute(sa.update(feeds).where(feeds.c.chat == chat), **values).rowcount:
        tx.execute(sa.insert(feeds), chat=chat, **values)
