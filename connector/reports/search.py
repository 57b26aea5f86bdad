"""Finds requests, newest first, at a cost that does not grow with the ledger."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from connector.ledger.engine.transaction import Tx
from connector.ledger.schema import requests, storable
from connector.ledger.tables import channels
from connector.rules.ids import ThreadId
from connector.rules.request import Reason, State

PAGE = 25
REACH = 25_000  # requests that one search reads; the next page goes on from there
_MOST_WORDS = 8
_EXCERPT = 240  # characters
_QUOTES = (
    '"\N{LEFT DOUBLE QUOTATION MARK}\N{RIGHT DOUBLE QUOTATION MARK}'  # phones type the last two
)
_TERM = re.compile(rf"[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}]?|(\S+)")

c = requests.c
_PERSON = c.chat + ":" + c.sender + " " + c.sender_name
_CHANNEL = c.chat + ":" + c.channel
_SEARCHED = _PERSON + " " + c.channel + " " + c.message_id + " " + c.url + " " + c.text


@dataclass(frozen=True, slots=True)
class Search:
    words: str = ""
    state: State | None = None
    reason: Reason | None = None  # only with `closed`, or with no state
    chat: str = ""
    thread_id: ThreadId | None = None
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
    asking: bool
    purged: bool
    excerpt: str


@dataclass(frozen=True, slots=True)
class Found:
    matches: list[Match]
    before: int | None = None  # where the next page starts, if anything is left to read


_MATCHES = sa.select(
    *(c.id, c.chat, c.sender, c.sender_name, c.made_at, c.state, c.reason, c.asking, c.purged),
    sa.func.substr(c.text, 1, _EXCERPT).label("excerpt"),
)


def find(tx: Tx, search: Search) -> Found:
    """List a page of matches. A search for `#17` lists that request first, however old it is."""
    tests, out_of_reach = _tests(tx, search), None
    if tests:  # no index serves them, so they are tried on a limited number of requests
        ids = _newest(sa.select(c.id), search, REACH + 1)
        out_of_reach = tx.execute(ids.offset(REACH).limit(1)).scalar()
        tests.append(c.id > (out_of_reach or 0))
    matches = tx.all(Match, _newest(_MATCHES.where(*tests), search, PAGE + 1))
    before = matches[PAGE - 1].id if len(matches) > PAGE else out_of_reach and out_of_reach + 1
    numbered = [
        match
        for match in _numbered(tx, search)
        if search.state in (None, match.state) and search.reason in (None, match.reason)
    ]
    return Found(([] if search.before else numbered) + matches[:PAGE], before)


def count(tx: Tx, search: Search) -> dict[State, int]:
    """Count the matches in each state, among the newest `REACH` requests."""
    newest = tx.execute(sa.select(sa.func.max(c.id))).scalar() or 0
    state = sa.type_coerce(c.state, sa.Text).concat("").label("kind")  # so SQLite reads by id
    rows = sa.select(state, sa.func.count()).where(c.id > newest - REACH, *_tests(tx, search))
    counts = dict.fromkeys(State, 0)
    for name, matches in tx.execute(rows.group_by("kind")):
        counts[State(name)] = matches
    for match in _numbered(tx, search):
        counts[match.state] += 1
    return counts


def _tests(tx: Tx, search: Search) -> list[sa.ColumnElement[bool]]:
    """What a match must pass besides its state. The request that `_numbered` finds never does."""
    found = _TERM.findall(storable(search.words))
    terms = [" ".join((phrase or word).split()) for phrase, word in found]
    names = channels.every(tx) if terms else {}
    tests = [_has(term, names) for term in terms[:_MOST_WORDS] if term]
    if number := _number(search):
        tests.append(c.id != number)
    if search.chat:
        tests.append(c.chat.concat("") == storable(search.chat))  # or SQLite picks a poor index
    return tests


def _has(term: str, channel_names: dict[str, str]) -> sa.ColumnElement[bool]:
    """The term is in the request, or in its channel's name, which people type with a "#" too."""
    in_request = _SEARCHED.icontains(term, autoescape=True)
    named = [key for key, name in channel_names.items() if term.casefold() in f"#{name}".casefold()]
    return in_request | _CHANNEL.in_(named) if named else in_request


def _number(search: Search) -> int | None:
    typed = re.fullmatch(r"#?(\d{1,9})", search.words.strip())
    return int(typed[1]) if typed else None


def _numbered(tx: Tx, search: Search) -> list[Match]:
    number = _number(search)
    found = tx.all(Match, _MATCHES.where(c.id == number)) if number else []
    return [match for match in found if search.chat in ("", match.chat)]


def _newest(
    rows: sa.Select[*tuple[Any, ...]], search: Search, most: int
) -> sa.CompoundSelect[*tuple[Any, ...]]:
    """The index has a state's ids in order only within each reason, so each is read by itself."""
    if search.before:
        rows = rows.where(c.id < search.before)
    if search.thread_id:
        rows = rows.where(c.thread_id == search.thread_id)
    if search.reason or search.state is State.CLOSED:
        reasons = [search.reason] if search.reason else Reason
        lists = [rows.where(c.state == State.CLOSED, c.reason == each) for each in reasons]
    elif search.state:
        lists = [rows.where(c.state == search.state, c.reason.is_(None))]
    else:
        lists = [rows]
    heads = (each.order_by(c.id.desc()).limit(most).subquery().select() for each in lists)
    return sa.union_all(*heads).order_by(sa.desc("id")).limit(most)
