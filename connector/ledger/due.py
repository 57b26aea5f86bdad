"""Each stage's work list: what is due now, in fair order, and when to look again."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, Protocol, TypeVar

import sqlalchemy as sa

from connector.ledger.prepared import Prepared
from connector.ledger.schema import posts, requests
from connector.ledger.transaction import Tx
from connector.rules.post import PROGRESS, Outgoing
from connector.rules.request import Place, Request, State


class Numbered(Protocol):
    @property
    def id(self) -> int: ...


T = TypeVar("T", bound=Numbered)


@dataclass(frozen=True, slots=True)
class Due(Generic[T]):
    items: list[T]
    wait: float | None = None  # seconds until more is due; None to wait for a ring


class WorkList(Generic[T]):
    def __init__(
        self,
        kind: Callable[..., T],
        due_at: sa.Column[datetime],
        *where: sa.ColumnElement[bool],
        order: sa.Column[Any],
    ) -> None:
        now, table = sa.bindparam("now", type_=due_at.type), due_at.table
        self._kind = kind
        in_order = sa.select(table).where(*where, due_at <= now).order_by(order, table.c.id)
        self._now = Prepared(in_order.limit(sa.bindparam("most", type_=sa.Integer)))
        self._next = Prepared(sa.select(sa.func.min(due_at)).where(*where, due_at > now))

    def take(self, tx: Tx, busy: Collection[int], room: int, /, **values: Any) -> Due[T]:
        found = tx.all(self._kind, self._now, now=tx.now, most=room + len(busy), **values)
        items = [item for item in found if item.id not in busy][:room]
        if len(items) == room:
            return Due(items)
        later = tx.value(self._next, now=tx.now, **values)
        return Due(items, later and (later - tx.now).total_seconds())


_r, _p, _earlier = requests.c, posts.c, posts.alias("earlier").c
_chat = sa.bindparam("chat", type_=sa.Text)

look_ups = WorkList(Request, _r.due_at, _r.state == State.SEEN, _r.chat == _chat, order=_r.rank)
briefings = WorkList(
    Request, _r.due_at, _r.place == Place.BRIEFING, _r.chat == _chat, order=_r.rank
)
turns = WorkList(Request, _r.due_at, _r.place == Place.READY, order=_r.rank)
signals = WorkList(Request, _r.signal_at, _r.chat == _chat, order=_r.signal_at)
replies = WorkList(Outgoing, _p.due_at, _p.rank.is_not(None), _p.chat == _chat, order=_p.rank)
progress = WorkList(
    Outgoing,
    _p.due_at,
    sa.or_(*(_p.kind == kind for kind in PROGRESS)),
    _p.chat == _chat,
    ~sa.exists().where(
        _earlier.thread_id == _p.thread_id, _earlier.id < _p.id, _earlier.due_at.is_not(None)
    ),
    order=_p.due_at,
)
