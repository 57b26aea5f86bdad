"""How far each chat has been read, and how that is going."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from connector.ledger.prepared import Prepared
from connector.ledger.schema import feeds
from connector.ledger.transaction import Tx
from connector.rules.message import Opaque


@dataclass(frozen=True, slots=True)
class FeedState:
    chat: str
    checkpoint: Opaque | None = None
    polled_at: datetime | None = None
    error: str | None = None
    gap: str | None = None


_UPDATE = Prepared(
    sa.update(feeds).where(feeds.c.chat == sa.bindparam("which")).returning(feeds.c.chat)
)


def get(tx: Tx, chat: str) -> FeedState:
    return tx.first(FeedState, sa.select(feeds).where(feeds.c.chat == chat)) or FeedState(chat)


def update(tx: Tx, chat: str, /, **values: Any) -> None:
    if not tx.rows(_UPDATE, which=chat, **values):
        tx.execute(sa.insert(feeds), chat=chat, **values)
