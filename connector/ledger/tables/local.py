"""The local chat's messages."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.schema import given
from connector.ledger.schema import local_messages as messages

CHAT = CHANNEL = "local"

c = messages.c

_INSERT = sa.insert(messages).returning(c.id)
_EARLIER = sa.select(messages).where(c.thread == given("thread"), c.id < given("before"))
_OPENER = _EARLIER.order_by(c.id).limit(1)


@dataclass(frozen=True, slots=True)
class LocalMessage:
    id: int
    thread: str
    sender: str
    made_at: datetime
    key: str | None  # only our own posts have one
    reply_to: int | None
    text: str
    steers: bool = False  # it may go into a running turn


def new_thread() -> str:
    return os.urandom(4).hex()


def say(tx: Tx, thread: str, sender: str, text: str, *, steers: bool = False) -> LocalMessage:
    tx.notify(Topic.LOCAL_MENTIONS)
    return _add(tx, thread=thread, sender=sender, text=text, key=None, reply_to=None, steers=steers)


def post(tx: Tx, thread: str, key: str, reply_to: int | None, text: str) -> LocalMessage:
    tx.notify(Topic.REPLIES)
    return _add(tx, thread=thread, sender="connector", text=text, key=key, reply_to=reply_to)


def _add(tx: Tx, **values: Any) -> LocalMessage:
    values["made_at"] = tx.now
    return LocalMessage(id=tx.execute(_INSERT, **values).scalar_one(), **values)


def edit(tx: Tx, message_id: int, text: str) -> None:
    tx.execute(sa.update(messages).where(c.id == message_id), text=text)
    tx.notify(Topic.REPLIES)


def by_key(tx: Tx, key: str) -> LocalMessage | None:
    return tx.first(LocalMessage, sa.select(messages).where(c.key == key))


def after(tx: Tx, message_id: int, most: int) -> list[LocalMessage]:
    return tx.all(
        LocalMessage, sa.select(messages).where(c.id > message_id).order_by(c.id).limit(most)
    )


def senders_after(tx: Tx, message_id: int) -> Iterable[tuple[int, str]]:
    """The id and the sender of each later message that is not ours."""
    later = sa.select(c.id, c.sender).where(c.id > message_id, c.key.is_(None))
    return ((row.id, row.sender) for row in tx.execute(later.order_by(c.id)))


def if_alone_in_thread(tx: Tx, message_id: int, position: int) -> LocalMessage | None:
    """The message, unless anyone has said anything else in its thread after `position`."""
    thread = sa.select(c.thread).where(c.id == message_id).scalar_subquery()
    unread = sa.select(messages).where(c.thread == thread, c.id > position, c.key.is_(None))
    message, *others = tx.all(LocalMessage, unread.limit(2))
    return None if others else message


def opener(tx: Tx, thread: str, before: int) -> LocalMessage | None:
    return tx.first(LocalMessage, _OPENER, thread=thread, before=before)


def history(tx: Tx, thread: str, before: int, most: int) -> list[LocalMessage]:
    """The latest messages, with the thread's first in place of the oldest of them."""
    newest_first = _EARLIER.order_by(c.id.desc()).limit(most)
    latest = tx.all(LocalMessage, newest_first, thread=thread, before=before)[::-1]
    first = opener(tx, thread, before)
    return [first, *latest[1:]] if first and latest else []
