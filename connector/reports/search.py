"""Finds requests, newest first, at a cost that does not grow with the ledger."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from connector.ledger.engine.transaction import Tx
from connector.ledger.schema import requests, storable
from connector.rules.request import Reason, State

PAGE = 25
REACH = 25_000  # requests that one search reads; the next page goes on from there
_MOST_WORDS = 8
_EXCERPT = 240  # characters

c = requests.c
_PERSON = c.chat + ":" + c.sender + " " + c.sender_name
_SEARCHED = _PERSON + " " + c.channel + " " + c.message_id + " " + c.url + " " + c.text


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
)


def find(tx: Tx, search: Search) -> Found:
    words = storable(search.words).split()[:_MOST_WORDS]
    tests = [_SEARCHED.icontains(word, autoescape=True) for word in words]
    if search.chat:
        tests.append(c.chat.concat("") == storable(search.chat))  # or SQLite picks a poor index
    out_of_reach = None
    if tests:  # no index serves them, so they are tried on a limited number of requests
        ids = _newest(sa.select(c.id), search, REACH + 1)
        out_of_reach = tx.execute(ids.offset(REACH).limit(1)).scalar()
        tests.append(c.id > (out_of_reach or 0))
    matches = tx.all(Match, _newest(_MATCHES.where(*tests), search, PAGE + 1))
    if len(matches) > PAGE:
        return Found(matches[:PAGE], before=matches[PAGE - 1].id)
    return Found(matches, before=out_of_reach and out_of_reach + 1)


def _newest(
    rows: sa.Select[*tuple[Any, ...]], search: Search, most: int
) -> sa.CompoundSelect[*tuple[Any, ...]]:
    """The index has a state's ids in order only within each reason, so each is read by itself."""
    if search.before:
        rows = rows.where(c.id < search.before)
    if search.reason or search.state is State.CLOSED:
        reasons = [search.reason] if search.reason else Reason
        lists = [rows.where(c.state == State.CLOSED, c.reason == each) for each in reasons]
    elif search.state:
        lists = [rows.where(c.state == search.state, c.reason.is_(None))]
    else:
        lists = [rows]
    heads = (each.order_by(c.id.desc()).limit(most).subquery().select() for each in lists)
    return sa.union_all(*heads).order_by(sa.desc("id")).limit(most)
