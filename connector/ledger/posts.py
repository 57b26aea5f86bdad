"""The outbox's table. A post is recorded here before it goes out."""

import hashlib
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from connector.ledger import threads
from connector.ledger.prepared import Prepared
from connector.ledger.schema import posts
from connector.ledger.transaction import Topic, Tx
from connector.rules.fairness import next_rank
from connector.rules.post import PROGRESS, SETTLING, Kind, Outgoing
from connector.rules.request import Request

c = posts.c
_given = sa.bindparam

_IS = c.id == _given("which")
_GET = Prepared(sa.select(posts).where(_IS))
_UPDATE = Prepared(sa.update(posts).where(_IS))
_INSERT = Prepared(sa.insert(posts).returning(c.id))
_COUNT = Prepared(sa.select(sa.func.count()).where(c.request_id == _given("request_id")))
_IN_THREAD = c.thread_id == _given("thread_id")
_LATEST = Prepared(sa.select(posts).where(_IN_THREAD).order_by(c.id.desc()).limit(1))
_DRAFT = Prepared(
    sa.select(posts).where(c.request_id == _given("request_id"), c.kind == Kind.DRAFT)
)
_FIRST_DUE = Prepared(
    sa.select(c.id, c.chat, c.sender, c.rank)
    .where(_IN_THREAD, c.due_at.is_not(None), *(c.kind != kind for kind in PROGRESS))
    .order_by(c.id)
    .limit(1)
)
_RANKED = (c.chat == _given("chat"), c.rank.is_not(None))
_RANKS = Prepared(
    sa.select(
        sa.select(sa.func.min(c.rank)).where(*_RANKED).scalar_subquery().label("lowest"),
        sa.select(sa.func.max(c.rank))
        .where(*_RANKED, c.sender == _given("sender"))
        .scalar_subquery()
        .label("own"),
    )
)


def get(tx: Tx, post_id: int) -> Outgoing:
    return tx.all(Outgoing, _GET, which=post_id)[0]


def add(tx: Tx, request: Request, kind: Kind, text: str, *, notify: bool = False) -> Outgoing:
    # The key comes from the mention, so a ledger restored from a backup makes the same ones.
    number = tx.value(_COUNT, request_id=request.id)
    source = (
        request.chat,
        request.channel,
        request.message_id,
        request.retries,
        kind.value,
        number,
    )
    values: dict[str, Any] = {
        "request_id": request.id,
        "thread_id": threads.id_of(request),
        "chat": request.chat,
        "sender": request.sender,
        "kind": kind,
        "key": hashlib.sha256(ascii(source).encode()).hexdigest()[:32],
        "text": text,
        "notify": notify,
        "created_at": tx.now,
        "due_at": tx.now,
    }
    post = Outgoing(id=tx.value(_INSERT, **values), **values)
    _line_up(tx, post.thread_id)
    return post


def update(tx: Tx, post: Outgoing, /, **changes: Any) -> Outgoing:
    tx.rows(_UPDATE, which=post.id, **changes)
    return replace(post, **changes)


def revise(tx: Tx, post: Outgoing, kind: Kind, text: str) -> Outgoing:
    """Give a post new words. If the chat has it already, it will be edited."""
    revised = update(
        tx,
        post,
        kind=kind,
        text=text,
        revision=post.revision + 1,
        delivered=0,
        due_at=post.due_at or tx.now,
    )
    _line_up(tx, post.thread_id)
    return revised


def settle(tx: Tx, post: Outgoing, **changes: Any) -> None:
    """It is posted or refused, and the thread's next post may go."""
    update(tx, post, due_at=None, rank=None, parts=None, **changes)
    _line_up(tx, post.thread_id)


def _line_up(tx: Tx, thread_id: int) -> None:
    """A thread's posts go out in order: only the first that is due has a rank."""
    for first in tx.rows(_FIRST_DUE, thread_id=thread_id):
        if first["rank"] is None:
            lowest, own = tx.rows(_RANKS, chat=first["chat"], sender=first["sender"])[0].values()
            tx.rows(_UPDATE, which=first["id"], rank=next_rank(lowest, own))
    tx.ring(Topic.OUTBOX)


def draft_of(tx: Tx, request: Request) -> Outgoing | None:
    return tx.first(Outgoing, _DRAFT, request_id=request.id)


def latest(tx: Tx, thread_id: int) -> Outgoing | None:
    return tx.first(Outgoing, _LATEST, thread_id=thread_id)


def of_request(tx: Tx, request: Request) -> list[Outgoing]:
    return tx.all(Outgoing, sa.select(posts).where(c.request_id == request.id).order_by(c.id))


def claimed_messages(tx: Tx, thread_id: int) -> frozenset[str]:
    recent = sa.select(c.messages).where(_IN_THREAD).order_by(c.id.desc()).limit(1000)
    lists = tx.execute(recent, thread_id=thread_id).scalars()
    return frozenset(message for messages in lists for message in messages or ())


def doubt_unsent(tx: Tx) -> None:
    """Whatever an earlier run had not recorded as posted may have gone out as it died."""
    unsent = sa.update(posts).where(c.due_at.is_not(None))
    tx.execute(unsent, unsure=True, due_at=tx.now + SETTLING, tries=0)
