"""Numbers over time, for charts and metrics. Each query reads only the newest rows of its table."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from connector.ledger.engine.transaction import Tx
from connector.ledger.schema import events, requests, spend
from connector.rules.request import State

REACH = 25_000  # rows
_MICROSECOND = timedelta(microseconds=1)
# A command, or a "yes" to a question, is answered at once, and would make the wait look short.
_HAD_A_TURN = sa.or_(requests.c.attempt > 0, requests.c.steered_into.is_not(None))


@dataclass(slots=True)
class Period:
    start: datetime
    requests: int = 0  # first seen in it
    answered: int = 0  # of those, by an agent
    closed: int = 0
    waited: float = 0.0  # seconds from mention to answer, over all the answered
    cost: float = 0.0


@dataclass(frozen=True, slots=True)
class Trend:
    periods: list[Period]
    whole: bool  # False if the first of them hold more than is within reach


def trend(tx: Tx, start: datetime, step: timedelta, count: int) -> Trend:
    periods = [Period(start + step * number) for number in range(count)]

    def by_period(moment: sa.Column[datetime]) -> sa.Select[int]:
        elapsed = _microseconds(moment) - sa.literal(start, moment.type)
        number = _microseconds(elapsed.self_group()) // (step // _MICROSECOND)
        recent = moment.table.c.id > _edge(tx, moment.table)
        within = (moment >= start, moment < start + step * count)
        return sa.select(number.label("period")).where(recent, *within).group_by("period")

    c = requests.c
    answered = sa.and_(c.state == State.ANSWERED, _HAD_A_TURN)
    totals = by_period(c.seen_at).add_columns(
        sa.func.count(),
        sa.func.count().filter(answered),
        sa.func.count().filter(c.state == State.CLOSED),
        sa.func.sum(_since_made(c.changed_at)).filter(answered),
    )
    for number, seen, answers, closed, waited in tx.execute(totals):
        period = periods[number]
        period.requests, period.answered, period.closed = seen, answers, closed
        period.waited = _seconds(waited or 0)
    for number, cost in tx.execute(by_period(spend.c.at).add_columns(sa.func.sum(spend.c.cost))):
        periods[number].cost = cost
    beyond = sa.select(c.seen_at).where(c.id <= _edge(tx, requests)).order_by(c.id.desc()).limit(1)
    left_out = tx.execute(beyond).scalar()
    return Trend(periods, whole=left_out is None or left_out < start)


def answer_times(tx: Tx, after: int) -> tuple[list[float], int]:
    """Seconds from mention to answer, for this run's answers after an event; and the last event."""
    last = _last(tx, events)
    answers = (
        sa.select(_since_made(events.c.at))
        .join_from(events, requests, requests.c.id == events.c.request_id)
        .where(events.c.id > max(after, last - REACH), events.c.id <= last)
        .where(events.c.what == State.ANSWERED, events.c.at >= tx.run.started_at)
        .where(_HAD_A_TURN)
    )
    return [*map(_seconds, tx.execute(answers).scalars())], last


def _last(tx: Tx, table: sa.Table) -> int:
    return tx.execute(sa.select(sa.func.max(table.c.id))).scalar() or 0


def _edge(tx: Tx, table: sa.Table) -> int:
    """The highest id that is out of reach."""
    return _last(tx, table) - REACH


def _microseconds(moment: sa.ColumnElement[Any]) -> sa.ColumnElement[int]:
    return sa.type_coerce(moment, sa.BigInteger)


def _since_made(moment: sa.Column[datetime]) -> sa.ColumnElement[int]:
    return _microseconds(moment) - _microseconds(requests.c.made_at)


def _seconds(microseconds: int) -> float:
    return max(0.0, float(microseconds) / 1e6)  # the chat's clock may be ahead of ours
