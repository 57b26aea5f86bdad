"""Requests, and their history. Only `pipeline.turns.queue` changes one's state or phase."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from typing import Any, TypedDict, Unpack

import sqlalchemy as sa

from connector.ledger.engine.transaction import Query, Tx
from connector.ledger.schema import events, fair_rank, given, requests, threads
from connector.rules.ids import RequestId, RunId, ThreadId
from connector.rules.message import Message
from connector.rules.request import SCHEDULE, UNFINISHED, Phase, Reason, Request, State
from connector.rules.thread import Thread
from connector.rules.units import AT_ONCE

c = requests.c
_others = requests.alias("others").c

_WAITING = (State.ADMITTED, State.QUEUED)
_MOST_WITH_FILES = 50  # each adds a folder to the agent's permissions, so older ones drop out


class Changes(TypedDict, total=False):
    """What a step may change. `Request` says what each means."""

    reason: Reason | None
    detail: str
    age_from: datetime
    implied: bool
    authors: list[str] | None
    attachments: list[dict[str, Any]]
    edited_at: datetime
    deferred: bool
    quotes_channel: bool
    handed_over: list[str] | None
    asking: bool
    own_turn: bool
    look_up_at: datetime | None
    look_ups: int
    behind: bool
    fetching: bool
    fetches: int
    thread_id: ThreadId
    owner: str | None
    admitted_by: RunId
    due_at: datetime | None
    deadline: datetime | None
    react_at: datetime | None
    attempt: int
    deaths: int
    interrupted: bool
    retries: int
    run_id: RunId
    worker: str | None
    draft: str | None
    answer: str
    text: str
    steered_into: RequestId | None
    steered: bool
    unheard: bool


_WITH_THREAD = (
    sa.select(requests, threads)
    .outerjoin(threads, threads.c.id == c.thread_id)
    .where(c.id == given("id"))
)
_BY_MESSAGE = sa.select(requests).filter_by(
    chat=given("chat"), channel=given("channel"), message_id=given("message_id")
)
_OF_THREAD = sa.select(requests).where(c.thread_id == given("thread_id"))
_HEAD = _OF_THREAD.where(c.phase.is_not(None))
_IN_THREAD = (
    _OF_THREAD.where(c.state == given("state")).order_by(c.made_at, c.id).limit(given("most"))
)
_OWN_WAITING = c.sender == given("sender"), c.chat == given("chat"), c.state.in_(_WAITING)
_COUNT_WAITING = sa.select(sa.func.count()).where(*_OWN_WAITING)
_LATEST_WAITING = sa.select(requests).where(
    c.id
    == sa.select(sa.func.max(c.id))
    .where(*_OWN_WAITING, c.channel == given("channel"), c.id < given("id"))
    .where(c.made_at <= given("made_at"))
    .correlate(None)
    .scalar_subquery()
)
_INSERT = sa.insert(requests).returning(c.id)
_UPDATE = sa.update(requests).where(c.id == given("row"))
_UPDATE_AND_RANK = _UPDATE.values(
    rank=fair_rank(_others.rank, _others.phase == given("among"), own=_others.sender == given("by"))
).returning(c.rank)


def find(tx: Tx, request_id: int) -> Request | None:
    """The request with that number, if there is one. Its thread is read with it."""
    must_read = request_id not in tx.requests and abs(request_id) < 2**31
    if must_read and (row := tx.execute(_WITH_THREAD, id=request_id).first()):
        request = _remember(tx, Request(**dict(zip(c.keys(), row, strict=False))))
        if request.thread_id:
            columns = zip(threads.c.keys(), row[len(c) :], strict=True)
            tx.threads[request.thread_id] = Thread(**dict(columns))
    return tx.requests.get(RequestId(request_id))


def get(tx: Tx, request_id: RequestId) -> Request:
    """The request as it is now."""
    request = find(tx, request_id)
    assert request is not None, "only a pointer is ever deleted"
    return request


def still_running(tx: Tx, attempt: Request) -> Request | None:
    """The request as it is now, or None if that attempt is outdated and may write nothing."""
    request = get(tx, attempt.id)
    current = request.state is State.RUNNING and request.attempt == attempt.attempt
    return request if current else None


def by_message(tx: Tx, chat: str, channel: str, message_id: str) -> Request | None:
    return _first(tx, _BY_MESSAGE, chat=chat, channel=channel, message_id=message_id)


def by_subject(tx: Tx, chat: str, channel: str, subject: str) -> Request | None:
    return _first(tx, sa.select(requests).filter_by(chat=chat, channel=channel, subject=subject))


def head(tx: Tx, thread_id: ThreadId) -> Request | None:
    """The one request of the thread that runs, or is the next to."""
    if thread_id in tx.new_threads:  # all of its requests are in memory
        return next((r for r in tx.requests.values() if r.phase and r.thread_id == thread_id), None)
    return _first(tx, _HEAD, thread_id=thread_id)


def in_thread(tx: Tx, thread_id: ThreadId, state: State, most: int = 2**31 - 1) -> list[Request]:
    """Those of the thread in that state, oldest first."""
    return _all(tx, _IN_THREAD, thread_id=thread_id, state=state, most=most)


def latest_in_thread(tx: Tx, thread_id: ThreadId) -> Request | None:
    rows = sa.select(requests).where(c.thread_id == thread_id).order_by(c.id.desc())
    return next(iter(_all(tx, rows.limit(1))), None)


def steered_into(tx: Tx, head: Request, state: State = State.QUEUED) -> list[Request]:
    """Those that are in the head's turn with it, or that ended with it in `state`. Oldest first."""
    if not head.steered:
        return []
    rows = sa.select(requests).filter_by(sender=head.sender, chat=head.chat, state=state)
    return _all(tx, rows.where(c.steered_into == head.id).order_by(c.made_at, c.id))


def first_by_a_person(tx: Tx, thread_id: ThreadId) -> Request | None:
    rows = sa.select(requests).where(c.thread_id == thread_id, ~c.sender.startswith(SCHEDULE))
    return next(iter(_all(tx, rows.where(~c.from_bot).order_by(c.id).limit(1))), None)


def previous_waiting(tx: Tx, request: Request) -> Request | None:
    """The latest of its sender's earlier requests in its channel that have not had their turn."""
    own = {"sender": request.sender, "chat": request.chat, "channel": request.channel}
    return _first(tx, _LATEST_WAITING, **own, id=request.id, made_at=request.made_at)


def with_files_before(tx: Tx, request: Request, thread: Thread) -> list[Request]:
    """The thread's other requests since `new` whose turns were given files, oldest first."""
    rows = sa.select(requests).where(c.thread_id == thread.id, c.id != request.id, ~c.purged)
    rows = rows.where(c.attempt > 0, c.handed_over.is_not(None))
    rows = rows.where(c.made_at > thread.new_at) if thread.new_at else rows
    return _all(tx, rows.order_by(c.id.desc()).limit(_MOST_WITH_FILES))[::-1]


def names(tx: Tx, chat: str, senders: Iterable[str]) -> list[str]:
    """Each person's name as of their latest request, or else their id."""
    latest = sa.select(c.sender_name).where(c.chat == chat).order_by(c.id.desc()).limit(1)
    return [tx.execute(latest.where(c.sender == each)).scalar() or each for each in senders]


def is_bot(tx: Tx, chat: str, sender: str) -> bool:
    """Has this sender asked, and only ever as a bot?"""
    kinds = sa.select(c.from_bot).where(c.chat == chat, c.sender == sender).distinct()
    return tx.execute(kinds).scalars().all() == [True]


def in_phase(tx: Tx, phase: Phase) -> list[Request]:
    return _all(tx, sa.select(requests).where(c.phase == phase).order_by(c.rank, c.id))


def in_state(tx: Tx, *states: State) -> Iterator[Request]:
    """Oldest first. Each is read when it is reached, so the caller may change any of them."""
    ids = sa.select(c.id).where(c.state.in_(states)).order_by(c.made_at, c.id)
    for request_id in tx.execute(ids).scalars().all():
        if (request := find(tx, request_id)) and request.state in states:
            yield request


def behind(tx: Tx, chat: str, thread: tuple[str, str] | None) -> list[Request]:
    rows = sa.select(requests).where(c.state.in_(UNFINISHED), c.behind, c.chat.concat("") == chat)
    return _all(tx, rows.where(c.channel == thread[0], c.thread == thread[1]) if thread else rows)


def listed(
    tx: Tx, state: State | None = None, *where: sa.ColumnElement[bool], newest_first: bool = False
) -> Iterator[Request]:
    """The whole ledger in little memory, for reading only."""
    rows = sa.select(requests).where(*where).order_by(c.id.desc() if newest_first else c.id)
    rows = rows.execution_options(yield_per=500)
    for row in tx.execute(rows.where(c.state == state) if state else rows):
        yield Request(**dict(zip(c.keys(), row, strict=True)))


def closed_since(tx: Tx, reason: Reason, since: datetime) -> list[RequestId]:
    """Those that were closed for that reason and still have their words, oldest first."""
    closed = sa.select(c.id).where(c.state == State.CLOSED, c.reason == reason, ~c.purged)
    return [*tx.execute(closed.where(c.changed_at >= since).order_by(c.id)).scalars()]


def count_waiting(tx: Tx, request: Request) -> int:
    """How many of its sender's requests, this one too, have not had their turn."""
    return tx.execute(_COUNT_WAITING, sender=request.sender, chat=request.chat).scalar() or 0


def add(
    tx: Tx, chat: str, message: Message, *, from_stranger: bool = False, behind: bool = False
) -> Request:
    values = _content(message)
    values |= {"chat": chat, "channel": message.channel}
    values |= {"message_id": message.message_id, "seen_at": tx.now, "changed_at": tx.now}
    values |= {"state": State.SEEN, "from_stranger": from_stranger, "behind": behind}
    if message.pointer:  # its subject counts as handled only once the message has been read
        values |= {"subject": None, "look_up_at": AT_ONCE}
    request_id = tx.execute(_INSERT, **values).scalar_one()
    return _remember(tx, Request(id=request_id, **values))


def fill_in(tx: Tx, request_id: RequestId, message: Message) -> Request:
    """Replace a pointer's content with the whole message's."""
    return _write(tx, request_id, _content(message))


def discard(tx: Tx, request_id: RequestId) -> None:
    """Delete a pointer that led to no mention."""
    tx.execute(sa.delete(requests).where(c.id == request_id))
    tx.requests.pop(request_id, None)


def update(tx: Tx, request_id: RequestId, /, **changes: Unpack[Changes]) -> Request:
    return _write(tx, request_id, dict(changes))


def reposition(
    tx: Tx, request_id: RequestId, state: State, phase: Phase | None, changes: Changes
) -> Request:
    """Store a state and a phase. A head that is due gets a fair rank among those in its phase."""
    request = get(tx, request_id)
    values: dict[str, Any] = {**changes, "state": state, "phase": phase}
    if state is not request.state:
        values["changed_at"] = tx.now
    if not (phase and changes.get("due_at")):
        return _write(tx, request_id, values)
    ranked = tx.execute(_UPDATE_AND_RANK, row=request_id, among=phase, by=request.sender, **values)
    values["rank"] = ranked.scalar_one()
    return _remember(tx, replace(request, **values))


def pause_age(tx: Tx, thread_id: ThreadId, span: timedelta) -> None:
    """Let that much time not count towards the age of a thread's queued requests."""
    later = sa.type_coerce(c.age_from, sa.BigInteger) + span // timedelta(microseconds=1)
    queued = sa.update(requests).where(c.thread_id == thread_id, c.state == State.QUEUED)
    for request_id in tx.execute(queued.values(age_from=later).returning(c.id)).scalars():
        tx.requests.pop(request_id, None)


@dataclass(frozen=True, slots=True)
class PastEvent:
    at: datetime
    what: str
    detail: str


def history(tx: Tx, request: Request) -> list[PastEvent]:
    past = sa.select(events.c.at, events.c.what, events.c.detail).order_by(events.c.id)
    return tx.all(PastEvent, past.where(events.c.request_id == request.id))


def _content(message: Message) -> dict[str, Any]:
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
        "authors": [*message.authors, *message.editors] or None,
        "mentions": [*message.mentions] or None,
        "from_bot": message.from_bot,
        "implied": not message.addressed,
        "opens_thread": message.opens_thread,
        "reply_to": message.reply_to,
        "own_turn": message.own_turn,
    }


def _write(tx: Tx, request_id: RequestId, values: dict[str, Any]) -> Request:
    request = get(tx, request_id)
    tx.execute(_UPDATE, row=request_id, **values)
    return _remember(tx, replace(request, **values))


def _first(tx: Tx, query: Query, /, **values: Any) -> Request | None:
    return next(iter(_all(tx, query, **values)), None)


def _all(tx: Tx, query: Query, /, **values: Any) -> list[Request]:
    return [_remember(tx, request) for request in tx.all(Request, query, **values)]


def _remember(tx: Tx, request: Request) -> Request:
    tx.requests[request.id] = request
    return request
