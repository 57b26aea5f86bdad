"""Each stage's work list: what is due now, in fair order, and the loop that works through one."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Generic, NoReturn, Protocol, TypeVar

import sqlalchemy as sa

from connector.ledger.engine.async_ledger import Wakeup
from connector.ledger.engine.transaction import Tx
from connector.ledger.schema import agent_holds, given, posts, requests
from connector.rules.post import PROGRESS, Kind, Outgoing
from connector.rules.request import Phase, Request, State


class HasId(Protocol):
    @property
    def id(self) -> int: ...


T = TypeVar("T", bound=HasId)


@dataclass(frozen=True, slots=True)
class Batch(Generic[T]):
    items: list[T]
    wait: float | None = None  # seconds until more is due; None to wait for a notification
    more: bool = False  # something that is due now was left out


class WorkList(Generic[T]):
    """The rows that match `where` and whose `due_at` has come: `first` ones, then by `order`."""

    def __init__(
        self,
        kind: Callable[..., T],
        due_at: sa.Column[datetime],
        *where: sa.ColumnElement[bool],
        order: sa.Column[Any],
        first: sa.ColumnElement[bool] | None = None,
    ) -> None:
        self._kind, self._due_at, self._table = kind, due_at, due_at.table
        keys = (order,) if first is None else (first.desc(), order)
        self._rows = sa.select(self._table).where(*where).order_by(*keys, self._table.c.id)
        self._page = self._rows.limit(given("most"))
        self._page_of_chat = self._page.where(self._table.c.chat == given("chat"))

    def next(self, tx: Tx, busy: Collection[int], room: int, chat: str | None = None) -> Batch[T]:
        """Up to `room` items that are due and not `busy`."""
        most = room + len(busy) + 1
        page = tx.all(self._kind, self._page_of_chat if chat else self._page, most=most, chat=chat)
        due = [item for item in page if getattr(item, self._due_at.key) <= tx.now]
        later = [at for item in page if (at := getattr(item, self._due_at.key)) > tx.now]
        if later and len(page) == most:  # items that are not due yet may hide some that are
            rows = self._rows.where(self._table.c.chat == chat) if chat else self._rows
            due = tx.all(self._kind, rows.where(self._due_at <= tx.now).limit(most))
            earliest = rows.with_only_columns(sa.func.min(self._due_at)).order_by(None)
            later = [tx.execute(earliest.where(self._due_at > tx.now)).scalar()]
        items = [item for item in due if item.id not in busy][:room]
        wait = (min(later) - tx.now).total_seconds() if later else None
        return Batch(items, wait, more=len(due) > len(items))


async def run_worklist(
    wakeup: Wakeup,
    next_batch: Callable[[frozenset[int], int], Awaitable[Batch[T]]],
    work: Callable[[T], Awaitable[None]],
    *,
    at_once: int,
) -> NoReturn:
    """Work on what `next_batch(busy, room)` gives, and look again whenever `wakeup` is set.

    An item stays busy until `work` returns. Work that leaves it on the list must notify the
    list's topic, as must anything else that puts an item there.
    """
    busy: set[int] = set()
    more = False

    async def do(item: T) -> None:
        await work(item)
        busy.remove(item.id)
        if more:
            wakeup.set()

    async with asyncio.TaskGroup() as tasks:
        while True:
            more, room = True, at_once - len(busy)  # until the batch says otherwise
            batch = await next_batch(frozenset(busy), room) if room else Batch([], more=True)
            more = batch.more
            for item in batch.items:
                busy.add(item.id)
                tasks.create_task(do(item))
            await wakeup.wait(batch.wait)


def bring_forward(tx: Tx, span: timedelta) -> None:
    """Make everything that is due later due that much sooner."""
    for due_at in (_r.due_at, _r.look_up_at, _r.react_at, _p.due_at, agent_holds.c.retry_at):
        sooner = sa.type_coerce(due_at, sa.BigInteger) - span // timedelta(microseconds=1)
        tx.execute(sa.update(due_at.table).where(due_at > tx.now).values({due_at: sooner}))


_r, _p, _earlier = requests.c, posts.c, posts.alias("earlier").c

look_ups = WorkList(Request, _r.look_up_at, _r.state == State.SEEN, order=_r.from_stranger)
briefings = WorkList(Request, _r.due_at, _r.phase == Phase.BRIEFING, order=_r.rank)
turns = WorkList(Request, _r.due_at, _r.phase == Phase.READY, order=_r.rank)
reactions = WorkList(Request, _r.react_at, _r.react_at.is_not(None), order=_r.react_at)
replies = WorkList(Outgoing, _p.due_at, _p.rank.is_not(None), order=_p.rank)
progress = WorkList(
    Outgoing,
    _p.due_at,
    _p.due_at.is_not(None),
    _p.kind.in_(PROGRESS),
    (_p.kind == Kind.STUB)  # only ever an edit, so it cannot land out of order
    | ~sa.exists().where(
        _earlier.thread_id == _p.thread_id,
        _earlier.id < _p.id,
        _earlier.due_at.is_not(None),
        ~_earlier.parked,
    ),
    order=_p.due_at,
    first=_p.kind == Kind.STUB,
)
