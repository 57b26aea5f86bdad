"""The transactional outbox: a post commits with whatever it tells of, and goes out afterwards.

A thread's posts go out in order, because only the first unsent one has a rank. The
exception is a parked post, which keeps its rank and holds no other up.
"""

import hashlib
from dataclasses import replace
from datetime import datetime
from typing import Any, TypedDict, Unpack

import sqlalchemy as sa

from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.schema import fair_rank, given, posts
from connector.ledger.tables import threads
from connector.rules.ids import PostId, ThreadId
from connector.rules.post import POST_TRANSITIONS, PROGRESS, SETTLING, Kind, Outgoing
from connector.rules.request import Request
from connector.rules.units import AT_ONCE

c = posts.c
_others = posts.alias("others").c

_BY_ID = sa.select(posts).where(c.id == given("id"))
_OF_REQUEST = sa.select(posts).where(c.request_id == given("request_id")).order_by(c.id)
_UNSENT = (
    sa.select(c.id, c.chat, c.sender, c.kind, c.rank)
    .where(~c.parked, c.thread_id == given("thread_id"), c.due_at.is_not(None))
    .order_by(c.id)
)
_RANK = fair_rank(
    _others.rank,
    sa.and_(_others.chat == given("among"), _others.rank.is_not(None)),
    own=_others.sender == given("by"),
)
_IS_FIRST = ~sa.exists().where(
    _others.thread_id == given("within"),
    _others.due_at.is_not(None),
    _others.rank.is_not(None),
    ~_others.parked,
)
_INSERT = sa.insert(posts).returning(c.id, c.rank)
_INSERT_AND_RANK = _INSERT.values(rank=sa.case((_IS_FIRST, _RANK)))
_UPDATE = sa.update(posts).where(c.id == given("row"))


class Changes(TypedDict, total=False):
    """What a step may change. `Outgoing` says what each means."""

    kind: Kind
    key: str
    text: str
    due_at: datetime | None
    rank: None
    revision: int
    parts: list[str] | None
    delivered: int
    messages: list[str] | None
    unsure: bool
    tries: int
    error: str | None
    failing_since: datetime | None
    parked: bool
    edit_in_doubt: bool
    blob: str | None
    made_at: datetime


def get(tx: Tx, post_id: PostId) -> Outgoing:
    return tx.all(Outgoing, _BY_ID, id=post_id)[0]


def of_request(tx: Tx, request: Request) -> list[Outgoing]:
    return tx.all(Outgoing, _OF_REQUEST, request_id=request.id)


def draft_of(tx: Tx, request: Request) -> Outgoing | None:
    draft = sa.select(posts).where(c.request_id == request.id, c.kind == Kind.DRAFT)
    return tx.first(Outgoing, draft)


def latest(tx: Tx, thread_id: ThreadId) -> Outgoing | None:
    newest_first = sa.select(posts).where(c.thread_id == thread_id).order_by(c.id.desc())
    return tx.first(Outgoing, newest_first.limit(1))


def claimed_messages(tx: Tx, thread_id: ThreadId) -> frozenset[str]:
    """The chat's ids for the thread's recent posts."""
    recent = sa.select(c.messages).where(c.thread_id == thread_id).order_by(c.id.desc()).limit(1000)
    return frozenset(each for messages in tx.execute(recent).scalars() for each in messages or ())


def add(
    tx: Tx, request: Request, kind: Kind, text: str, notify: bool = False, number: int | None = None
) -> Outgoing:
    """Add a post. `number` is how many the request has, for a caller that has just read them."""
    if number is None:
        count = sa.select(sa.func.count()).where(c.request_id == request.id)
        number = tx.execute(count).scalar_one()
    # The key comes from the mention, so a ledger restored from a backup makes the same ones.
    source = (request.chat, request.channel, request.message_id, request.retries, kind.value)
    values: dict[str, Any] = {
        "request_id": request.id,
        "thread_id": threads.id_of(request),
        "chat": request.chat,
        "sender": request.sender,
        "kind": kind,
        "key": hashlib.sha256(ascii((*source, number)).encode()).hexdigest()[:32],
        "text": text,
        "notify": notify,
        "created_at": tx.now,
        "due_at": tx.now if kind in PROGRESS else AT_ONCE,  # progress goes oldest first
    }
    if kind in PROGRESS:
        added = tx.execute(_INSERT, **values)
    else:
        ranking = {"within": request.thread_id, "among": request.chat, "by": request.sender}
        added = tx.execute(_INSERT_AND_RANK, **ranking, **values)
    tx.notify(Topic.OUTBOX)
    return Outgoing(**added.one()._asdict(), **values)


def update(tx: Tx, post: Outgoing, /, **changes: Unpack[Changes]) -> Outgoing:
    """Change a post that was read in this transaction. Its state changes only here."""
    changed = replace(post, **changes)
    if changed.state is not post.state and (post.state, changed.state) not in POST_TRANSITIONS:
        raise ValueError(f"post {post.id} cannot go from {post.state} to {changed.state}")
    tx.execute(_UPDATE, row=post.id, **changes)
    if changed.due_at:
        tx.notify(Topic.OUTBOX)
    return changed


def revise(tx: Tx, post: Outgoing, kind: Kind, text: str) -> Outgoing:
    """Give a post new words. If the chat has it already, it will be edited."""
    due_at = post.due_at or (tx.now if kind in PROGRESS else AT_ONCE)
    afresh = Changes(revision=post.revision + 1, delivered=0, failing_since=None, parked=False)
    revised = update(tx, post, **afresh | {"kind": kind, "text": text, "due_at": due_at})
    _rank_first_unsent(tx, post.thread_id)
    return revised


def settle(tx: Tx, post: Outgoing, /, **changes: Unpack[Changes]) -> None:
    """Record that it is sent or abandoned, and let the thread's next post go."""
    update(tx, post, **changes | Changes(due_at=None, rank=None, parts=None, blob=None))
    _rank_first_unsent(tx, post.thread_id)


def park(tx: Tx, post: Outgoing) -> None:
    update(tx, post, parked=True)
    _rank_first_unsent(tx, post.thread_id)


def others_sent_since(tx: Tx, post: Outgoing, since: datetime) -> bool:
    """Has the post's chat taken any post that was made since then?"""
    later = (c.id > post.id, c.chat == post.chat, c.created_at >= since)
    return bool(tx.execute(sa.select(sa.exists().where(*later, c.delivered > 0))).scalar())


def forget_failing_since(tx: Tx, chat: str) -> None:
    """Count from its next failure how long each of the chat's posts has been failing."""
    unsent = sa.update(posts).where(c.due_at.is_not(None), c.chat == chat)
    tx.execute(unsent, failing_since=None)


def doubt_unsent(tx: Tx, chat: str | None = None) -> None:
    """Put every unsent post in doubt: it may have gone out just as its sender was ended."""
    unsent = sa.update(posts).where(c.due_at.is_not(None), c.chat == chat if chat else sa.true())
    tx.execute(unsent, unsure=True, due_at=tx.now + SETTLING, tries=0, failing_since=None)
    tx.execute(unsent.where(c.kind == Kind.DRAFT, c.messages.is_not(None)), edit_in_doubt=True)


def _rank_first_unsent(tx: Tx, thread_id: ThreadId) -> None:
    with tx.execute(_UNSENT, thread_id=thread_id) as rows:
        for first in rows:
            tx.notify(Topic.OUTBOX)
            if first.kind not in PROGRESS:
                break
        else:
            return
    if first.rank is None:
        tx.execute(_UPDATE.values(rank=_RANK), row=first.id, among=first.chat, by=first.sender)
