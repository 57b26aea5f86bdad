"""Finds requests, newest first, at a cost that does not grow with the ledger."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from connector.ledger.schema import requests
from connector.ledger.transaction import Tx
from connector.rules.request import Reason, State

PAGE = 25
REACH = 25_000  # requests that one search reads; the next page goes on from there
_MOST_WORDS = 8
_EXCERPT = 240  # characters

c = requests.c
_SEARCHED = (c.text, c.sender_name, c.sender, c.channel, c.message_id, c.url)


@dataclass(frozen=True, slots=True)
class Search:
    words: str = ""
    state: State | None = None
    reason: Reason | None = None  # only with `closed`, or with no state
    chat: str = ""
    before: int | None = None  # a request's id


@dataclass(frozen=True, slots=True)
class Match:
    id: int
    chat: str
    sender: str
    sender_name: str
    made_at: datetime
    state: State
    reason: Reason | None
    purged: bool
    excerpt: str


@dataclass(frozen=True, slots=True)
class Found:
    matches: list[Match]
    before: int | None = None  # where the next page starts, if anything is left to read


_MATCHES = sa.select(
    *(c.id, c.chat, c.sender, c.sender_name, c.made_at, c.state, c.reason, c.purged),
    sa.func.substr(c.text, 1, _EXCERPT).label("excerpt"),
).order_by(c.id.desc())


def find(tx: Tx, search: Search) -> Found:
    # No index serves these, so they are tried on a limited number of requests.
    tests = [
        sa.or_(*(column.icontains(word, autoescape=True) for column in _SEARCHED))
        for word in search.words.split()[:_MOST_WORDS]
    ]
    if search.chat:
        tests.append(c.chat.concat("") == search.chat)  # keeps SQLite off the index by message
    reach = REACH if tests else PAGE + 1
    newest = _newest(search)
    matches = tx.all(Match, _MATCHES.where(c.id.in_(newest.limit(reach)), *tests).limit(PAGE + 1))
    if len(matches) > PAGE:
        return Found(matches[:PAGE], before=matches[PAGE - 1].id)
    first_unread = tx.execute(newest.limit(1).offset(reach)).scalar()
    return Found(matches, before=first_unread and first_unread + 1)


def _newest(search: Search) -> sa.Select[Any] | sa.CompoundSelect[Any]:
    """Ids in the wanted state. Given a reason too, or its absence, the index has them in order."""
    ids = sa.select(c.id).where(c.id < search.before) if search.before else sa.select(c.id)
    newest_first = sa.desc("id")
    if search.reason:
        return ids.where(c.state == State.CLOSED, c.reason == search.reason).order_by(newest_first)
    if search.state is State.CLOSED:
        by_reason = (ids.where(c.state == State.CLOSED, c.reason == each) for each in Reason)
        return sa.union_all(*by_reason).order_by(newest_first)
    if search.state:
        ids = ids.where(c.state == search.state, c.reason.is_(None))
    return ids.order_by(newest_first)
