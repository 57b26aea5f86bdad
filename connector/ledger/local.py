"""The local chat's messages."""

import os
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from connector.ledger.prepared import Prepared
from connector.ledger.schema import local_messages as messages
from connector.ledger.transaction import Topic, Tx

CHAT = CHANNEL = "local"

c = messages.c
_given = sa.bindparam


@dataclass(frozen=True, slots=True)
class LocalMessage:
    id: int
    thread: str
    sender: str
    made_at: datetime
    key: str | None  # only our own posts have one
    reply_to: int | None
    text: str


_INSERT = Prepared(sa.insert(messages).returning(c.id))
_BY_KEY = sa.select(messages).where(c.key == _given("key"))
_AFTER = Prepared(
    sa.select(messages).where(c.id > _given("after")).order_by(c.id).limit(_given("most"))
)
_EARLIER = sa.select(messages).where(c.thread == _given("thread"), c.id < _given("before"))
_OPENER = Prepared(_EARLIER.order_by(c.id).limit(1))
_LAST = _EARLIER.order_by(c.id.desc()).limit(_given("most"))


def new_thread() -> str:
    return os.urandom(4).hex()


def say(tx: Tx, thread: str, sender: str, text: str) -> LocalMessage:
    tx.ring(Topic.LOCAL_MENTIONS)
    return _add(tx, thread=thread, sender=sender, text=text, key=None, reply_to=None)


def post(tx: Tx, thread: str, key: str, reply_to: int | None, text: str) -> LocalMessage:
    tx.ring(Topic.REPLIES)
    return _add(tx, thread=thread, sender="connector", text=text, key=key, reply_to=reply_to)


def _add(tx: Tx, **values: Any) -> LocalMessage:
    values["made_at"] = tx.now
    return LocalMessage(id=tx.value(_INSERT, **values), **values)


def edit(tx: Tx, message_id: int, text: str) -> None:
    tx.execute(sa.update(messages).where(c.id == message_id), text=text)
    tx.ring(Topic.REPLIES)


def by_key(tx: Tx, key: str) -> LocalMessage | None:
    return tx.first(LocalMessage, _BY_KEY, key=key)


def after(tx: Tx, message_id: int, most: int) -> list[LocalMessage]:
    return tx.all(LocalMessage, _AFTER, after=message_id, most=most)


def opener(tx: Tx, thread: str, before: int) -> LocalMessage | None:
    return tx.first(LocalMessage, _OPENER, thread=thread, before=before)


def history(tx: Tx, thread: str, before: int, most: int) -> list[LocalMessage]:
    """The latest messages, with the thread's first in place of the oldest of them."""
    latest = tx.all(LocalMessage, _LAST, thread=thread, before=before, most=most)[::-1]
    first = opener(tx, thread, before)
    return [first, *latest[1:]] if first and latest else []
