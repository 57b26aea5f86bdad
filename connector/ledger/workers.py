"""The workers, and the threads in which each has an agent."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from connector.ledger.schema import seats, threads, workers
from connector.ledger.transaction import Tx

c = workers.c
_given = sa.bindparam

_IS = c.name == _given("which")
_UPDATE = sa.update(workers).where(_IS)
_SEAT = seats.c.thread_id == _given("thread_id")
_MAY_SIT = sa.select(sa.exists().where(_IS) & ~sa.exists().where(_SEAT))
_SIT = sa.insert(seats)
_RISE = sa.delete(seats).where(_SEAT, seats.c.worker == _given("worker"))
_HOME = sa.select(threads.c.host).where(
    threads.c.id == _given("thread_id"), sa.exists().where(c.host == threads.c.host)
)


@dataclass(frozen=True, slots=True)
class Load:
    name: str
    host: str
    running: int
    concurrency: int
    seen_at: datetime  # by its own clock


def loads(tx: Tx) -> list[Load]:
    running = sa.select(sa.func.count()).where(seats.c.worker == c.name).scalar_subquery()
    columns = (c.name, c.host, running.label("running"), c.concurrency, c.seen_at)
    return tx.all(Load, sa.select(*columns).where(~c.stopped).order_by(c.name))


def report(tx: Tx, name: str, host: str, concurrency: int) -> bool:
    """A sign of life. False if the worker was unknown: it is new, or was given up for lost."""
    known = tx.execute(_UPDATE, which=name, seen_at=tx.now).rowcount > 0
    if not known:
        tx.execute(
            sa.insert(workers), name=name, host=host, concurrency=concurrency, seen_at=tx.now
        )
    return known


def last_seen(tx: Tx) -> dict[str, datetime]:
    return {row.name: row.seen_at for row in tx.execute(sa.select(c.name, c.seen_at))}


def mark_stopped(tx: Tx, name: str) -> None:
    tx.execute(_UPDATE, which=name, stopped=True, seen_at=tx.now)


def forget(tx: Tx, name: str) -> str:
    """Returns its host."""
    return str(tx.execute(sa.delete(workers).where(_IS).returning(c.host), which=name).scalar_one())


def home_of(tx: Tx, thread_id: int) -> str | None:
    """The host that has the thread's transcript and worktree, unless it is gone."""
    return tx.execute(_HOME, thread_id=thread_id).scalar()


def may_sit(tx: Tx, thread_id: int, name: str) -> bool:
    """Not while another agent is in the thread, nor while the worker counts as lost."""
    return bool(tx.execute(_MAY_SIT, which=name, thread_id=thread_id).scalar())


def take_seat(tx: Tx, thread_id: int, name: str) -> None:
    tx.execute(_SIT, thread_id=thread_id, worker=name)


def leave_seat(tx: Tx, thread_id: int, name: str) -> None:
    tx.execute(_RISE, thread_id=thread_id, worker=name)


def leave_seats(tx: Tx, name: str) -> None:
    tx.execute(sa.delete(seats).where(seats.c.worker == name))
