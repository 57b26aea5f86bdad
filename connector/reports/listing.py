"""Which requests `connector requests` lists."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import sqlalchemy as sa

from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import requests
from connector.reports import channels
from connector.rules.command import queued_command
from connector.rules.ids import person_id
from connector.rules.request import Request, State

c = requests.c


@dataclass(frozen=True, slots=True, kw_only=True)
class Filter:
    state: State | None = None
    person: str | None = None  # an id or a name
    channel: str | None = None  # likewise
    last: int | None = None
    only_tasks: bool = False


def matching(tx: Tx, wanted: Filter) -> Iterable[Request]:
    """Oldest first."""
    tests = []
    if wanted.person is not None:
        tests.append(sa.tuple_(c.chat, c.sender).in_(_people_called(tx, wanted.person)))
    if wanted.channel is not None:
        tests.append(sa.tuple_(c.chat, c.channel).in_(_channels_called(tx, wanted.channel)))
    found = requests.listed(tx, wanted.state, *tests, newest_first=wanted.last is not None)
    found = filter(is_task, found) if wanted.only_tasks else found
    return found if wanted.last is None else [*islice(found, wanted.last)][::-1]


def is_task(request: Request) -> bool:
    """Is it work for the agent, rather than a command or a bare reply to a question?"""
    if request.state is State.ANSWERED and not (request.attempt or request.steered_into):
        return False
    return not (request.deferred or queued_command(request))


def _people_called(tx: Tx, text: str) -> set[tuple[str, str]]:
    """An id is tried first, since anyone can take another's id for a name."""
    people = tx.execute(sa.select(c.chat, c.sender, c.sender_name).distinct()).all()
    by_id = {
        (chat, sender)
        for chat, sender, _ in people
        if _plain(text) in (_plain(sender), _plain(person_id(chat, sender)))
    }
    return by_id or {(chat, who) for chat, who, name in people if _plain(name) == _plain(text)}


def _channels_called(tx: Tx, text: str) -> list[tuple[str, str]]:
    return [
        (chat, channel)
        for chat, channel in tx.execute(sa.select(c.chat, c.channel).distinct()).all()
        if _plain(text.strip().removeprefix(f"{chat}:"))
        in map(_plain, channels.every_name_of(tx, chat, channel))
    ]


def _plain(name: str) -> str:
    return name.strip().lstrip("@#").casefold()
