from dataclasses import replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from connector.ledger.prepared import Prepared
from connector.ledger.schema import threads
from connector.ledger.transaction import Tx
from connector.rules.request import Request
from connector.rules.thread import Thread

_IS = threads.c.id == sa.bindparam("which")
_GET = Prepared(sa.select(threads).where(_IS))
_UPDATE = Prepared(sa.update(threads).where(_IS))
_INSERT = Prepared(sa.insert(threads).returning(threads.c.id))
_FIND = Prepared(
    sa.select(threads).where(
        threads.c.chat == sa.bindparam("chat"),
        threads.c.channel == sa.bindparam("channel"),
        threads.c.key == sa.bindparam("key"),
    )
)


def id_of(request: Request) -> int:
    assert request.thread_id is not None, "only an admitted request has a thread"
    return request.thread_id


def of(tx: Tx, request: Request) -> Thread:
    """As it is for that request: one made under a lock stays under it, though the lock is gone."""
    thread = tx.all(Thread, _GET, which=id_of(request))[0]
    return replace(thread, owner=request.owner) if request.owner and not thread.owner else thread


def find(tx: Tx, chat: str, channel: str, key: str) -> Thread | None:
    return tx.first(Thread, _FIND, chat=chat, channel=channel, key=key)


def open_for(tx: Tx, request: Request) -> Thread:
    values: dict[str, Any] = {
        "chat": request.chat,
        "channel": request.channel,
        "key": request.thread,
        "opened_at": request.made_at,
        "asked_at": tx.now,
        "speaker": request.sender,
    }
    return Thread(id=tx.value(_INSERT, **values), **values)


def update(tx: Tx, thread: Thread, **changes: Any) -> Thread:
    tx.rows(_UPDATE, which=thread.id, **changes)
    return replace(thread, **changes)


def mark_replied(tx: Tx, request: Request) -> None:
    tx.rows(_UPDATE, which=id_of(request), replied=True)


def forget_told_held(tx: Tx, request: Request) -> None:
    tx.rows(_UPDATE, which=id_of(request), told_held=False)


def asked_since(tx: Tx, chat: str, since: datetime) -> list[tuple[str, str]]:
    recent = sa.select(threads.c.channel, threads.c.key).where(
        threads.c.chat == chat, threads.c.asked_at >= since
    )
    return [(row.channel, row.key) for row in tx.execute(recent)]
