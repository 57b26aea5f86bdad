"""What the agents have cost, by person, channel and day. A day is a day in UTC."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from connector.ledger.engine.transaction import Tx
from connector.ledger.schema import requests, spend
from connector.ledger.tables import accounts
from connector.rules.ids import ChannelId, PersonId
from connector.rules.outcome import Usage

_DAY = timedelta(days=1) // timedelta(microseconds=1)


@dataclass(frozen=True, slots=True)
class Share:
    requests: int  # that spent anything
    usage: Usage


@dataclass(frozen=True, slots=True)
class Spend:
    since: datetime
    total: Share
    by_person: dict[PersonId, Share]  # the most costly first
    by_channel: dict[ChannelId, Share]  # likewise
    by_day: dict[date, Share]  # the earliest first, without days that cost nothing


def over(tx: Tx, days: int) -> Spend:
    """Add up the last `days` days, of which today is one."""
    since = accounts.midnight(tx.now) - timedelta(days=days - 1)
    by_person = _shares(tx, since, spend.c.person)
    by_channel = _shares(tx, since, requests.c.chat + ":" + requests.c.channel)
    elapsed = sa.type_coerce(spend.c.at, sa.BigInteger) - sa.literal(since, spend.c.at.type)
    numbered = _shares(tx, since, sa.type_coerce(elapsed.self_group(), sa.BigInteger) // _DAY)
    by_day = {since.date() + timedelta(days=n): numbered[n] for n in sorted(numbered)}
    shares = by_person.values()
    total = Share(sum(s.requests for s in shares), sum((s.usage for s in shares), Usage()))
    return Spend(since, total, by_person, by_channel, by_day)


def _shares(tx: Tx, since: datetime, key: sa.ColumnElement[Any]) -> dict[Any, Share]:
    c = spend.c
    rows = (
        sa.select(key.label("share"), sa.func.count(c.request_id.distinct()))
        .add_columns(*map(sa.func.sum, (c.input_tokens, c.output_tokens, c.cost)))
        .join_from(spend, requests, requests.c.id == c.request_id)
        .where(c.at >= since)
        .group_by("share")
        .order_by(sa.func.sum(c.cost).desc(), "share")
    )
    return {
        name: Share(count, Usage(int(tokens_in), int(tokens_out), cost))
        for name, count, tokens_in, tokens_out, cost in tx.execute(rows)
    }
