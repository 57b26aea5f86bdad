from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from connector.ledger.prepared import Prepared
from connector.ledger.schema import events, requests
from connector.ledger.transaction import Topic, Tx
from connector.rules.message import Message
from connector.rules.request import TRANSITIONS, Place, Request, State

c = requests.c
_given = sa.bindparam

_IS = c.id == _given("which")
_GET = Prepared(sa.select(requests).where(_IS))
_UPDATE = Prepared(sa.update(requests).where(_IS))
_INSERT = Prepared(sa.insert(requests).returning(c.id))
_IN_CHANNEL = sa.select(requests).where(c.chat == _given("chat"), c.channel == _given("channel"))
_BY_MESSAGE = Prepared(_IN_CHANNEL.where(c.message_id == _given("name")))
_BY_SUBJECT = Prepared(_IN_CHANNEL.where(c.subject == _given("name")))
_WAITING = Prepared(
    sa.select(sa.func.count()).where(
        c.sender == _given("sender"),
        c.chat == _given("chat"),
        sa.or_(c.state == State.ADMITTED, c.state == State.QUEUED),
    )
)
_IN_THREAD = (
    sa.select(requests)
    .where(c.thread_id == _given("thread_id"), c.state == _given("state"))
    .order_by(c.made_at, c.id)
)
_FIRST_IN_THREAD = Prepared(_IN_THREAD.limit(1))
_FRONT = Prepared(
    sa.select(requests).where(c.thread_id == _given("thread_id"), c.place.is_not(None))
)
_AT_PLACE = c.place == _given("place")
_PLACED = Prepared(sa.select(requests).where(_AT_PLACE).order_by(c.rank, c.id))
_RANKS = Prepared(
    sa.select(
        sa.select(sa.func.min(c.rank)).where(_AT_PLACE).scalar_subquery().label("lowest"),
        sa.select(sa.func.max(c.rank))
        .where(_AT_PLACE, c.sender == _given("sender"))
        .scalar_subquery()
        .label("own"),
    )
)


def get(tx: Tx, request_id: int) -> Request | None:
    return tx.first(Request, _GET, which=request_id) if abs(request_id) < 2**31 else None


def still_running(tx: Tx, attempt: Request) -> Request | None:
    """The request as it is now, or None if that attempt is outdated and may write nothing."""
    request = get(tx, attempt.id)
    current = request and request.state is State.RUNNING and request.attempt == attempt.attempt
    return request if current else None


def by_message(tx: Tx, chat: str, channel: str, message_id: str) -> Request | None:
    return tx.first(Request, _BY_MESSAGE, chat=chat, channel=channel, name=message_id)


def by_subject(tx: Tx, chat: str, channel: str, subject: str) -> Request | None:
    return tx.first(Request, _BY_SUBJECT, chat=chat, channel=channel, name=subject)


def content(message: Message) -> dict[str, Any]:
    """The columns that come from the chat."""
    return {
        "thread": message.thread,
        "sender": message.sender,
        "sender_name": message.sender_name,
        "text": message.text,
        "url": message.url,
        "made_at": message.made_at,
        "age_from": message.made_at,
        "ref": dict(message.ref),
        "attachments": [asdict(attachment) for attachment in message.attachments] or None,
        "subject": message.subject,
        "authors": list(message.authors) or None,
        "from_bot": message.from_bot,
        "implied": not message.addressed,
        "opens_thread": message.opens_thread,
    }


def add(tx: Tx, chat: str, message: Message, **more: Any) -> Request:
    values = content(message) | more
    values |= {"chat": chat, "channel": message.channel, "message_id": message.message_id}
    values |= {"state": State.SEEN, "seen_at": tx.now, "changed_at": tx.now}
    return Request(id=tx.value(_INSERT, **values), **values)


def discard(tx: Tx, request: Request) -> None:
    """For a pointer that led to no mention."""
    tx.execute(sa.delete(requests).where(c.id == request.id))


def update(tx: Tx, request: Request, **changes: Any) -> Request:
    tx.rows(_UPDATE, which=request.id, **changes)
    return replace(request, **changes)


def move(tx: Tx, request: Request, state: State, why: str = "", **changes: Any) -> Request:
    """The only way to change state. What belonged to the old state is cleared."""
    if (request.state, state) not in TRANSITIONS:
        raise ValueError(f"request {request.id} cannot go from {request.state} to {state}")
    cleared = {"place": None, "due_at": None, "signal_at": None, "reason": None, "detail": ""}
    moved = update(tx, request, **(cleared | changes), state=state, changed_at=tx.now)
    tx.note(moved, state, why)
    if moved.signal_at:
        tx.ring(Topic.SIGNALS)
    if state in (State.ANSWERED, State.CLOSED):
        tx.ring(Topic.REPLIES)
    return moved


def in_state(tx: Tx, *states: State) -> Iterator[Request]:
    """Oldest first. Each is read afresh, so the caller may change any of them."""
    ids = sa.select(c.id).where(c.state.in_(states)).order_by(c.made_at, c.id)
    for request_id in tx.execute(ids).scalars().all():
        request = get(tx, request_id)
        if request and request.state in states:
            yield request


def listed(tx: Tx, state: State | None = None) -> Iterator[Request]:
    """The whole ledger in little memory, for reading only."""
    rows = sa.select(requests).order_by(c.id).execution_options(yield_per=500)
    for row in tx.execute(rows.where(c.state == state) if state else rows).mappings():
        yield Request(**row)


def in_thread(tx: Tx, thread_id: int, state: State) -> list[Request]:
    return tx.all(Request, _IN_THREAD, thread_id=thread_id, state=state)


def first_queued(tx: Tx, thread_id: int) -> Request | None:
    return tx.first(Request, _FIRST_IN_THREAD, thread_id=thread_id, state=State.QUEUED)


def front(tx: Tx, thread_id: int) -> Request | None:
    return tx.first(Request, _FRONT, thread_id=thread_id)


def placed(tx: Tx, place: Place) -> list[Request]:
    return tx.all(Request, _PLACED, place=place)


def waiting(tx: Tx, request: Request) -> int:
    """How many of its sender's requests, this one too, have not had their turn."""
    count: int = tx.value(_WAITING, sender=request.sender, chat=request.chat)
    return count


def ranks(tx: Tx, place: Place, sender: str) -> tuple[int | None, int | None]:
    """The lowest rank at that place, and the sender's highest."""
    lowest, own = tx.rows(_RANKS, place=place, sender=sender)[0].values()
    return lowest, own


def excuse(tx: Tx, thread_id: int, span: timedelta) -> None:
    """Let that much time not count towards the age of a thread's queued requests."""
    later = sa.type_coerce(c.age_from, sa.BigInteger) + span // timedelta(microseconds=1)
    queued = sa.update(requests).where(c.thread_id == thread_id, c.state == State.QUEUED)
    tx.execute(queued.values(age_from=later))


@dataclass(frozen=True, slots=True)
class Step:
    at: datetime
    what: str
    detail: str


def history(tx: Tx, request: Request) -> list[Step]:
    steps = sa.select(events.c.at, events.c.what, events.c.detail).order_by(events.c.id)
    return tx.all(Step, steps.where(events.c.request_id == request.id))
