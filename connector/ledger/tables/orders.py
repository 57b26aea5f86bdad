"""What the operator tells the live processes to do, and what each of them replies.

Orders are notes, whose table never changes. So they can be given after an upgrade, before the
ledger has been migrated.
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from enum import StrEnum

from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.tables import notes

RUN = "run"  # who replies, besides the workers, which go by their names

_ORDERS = "orders"  # by ticket
_REPLIES = "replies"  # by ticket and who replies


class Verb(StrEnum):
    RELOAD = "reload"
    STOP = "stop"
    RESTART = "restart"
    FIRE = "fire"
    ALLOW = "allow"
    DISALLOW = "disallow"


@dataclass(frozen=True, slots=True)
class Order:
    verb: str
    now: bool = False  # stop or restart without waiting for the running turns
    schedule: str = ""  # the one to fire
    person: str = ""  # whom to allow or disallow


@dataclass(frozen=True, slots=True)
class Reply:
    ok: bool
    said: str
    run: int  # the run at the time, to tell when a new one has begun
    workers: list[str]  # those that were live at the time


def give(tx: Tx, ticket: str, order: Order) -> None:
    notes.put(tx, _ORDERS, ticket, asdict(order))
    tx.notify(Topic.ORDERS)


def given(tx: Tx) -> dict[str, Order]:
    return {ticket: Order(**each) for ticket, each in notes.every(tx, _ORDERS).items()}


def reply(tx: Tx, ticket: str, who: str, ok: bool, said: str) -> None:
    if notes.get(tx, _ORDERS, ticket):  # else nobody waits for it any more
        workers = [each.name for each in tx.dispatcher.workers(tx) or ()]
        notes.put(tx, _REPLIES, f"{ticket} {who}", asdict(Reply(ok, said, tx.run.id, workers)))
        tx.notify(Topic.REPLIES)


def replies(tx: Tx, ticket: str) -> dict[str, Reply]:
    """The replies so far, by who gave them."""
    return {
        key.removeprefix(f"{ticket} "): Reply(**each)
        for key, each in notes.every(tx, _REPLIES).items()
        if key.startswith(f"{ticket} ")
    }


def drop_earlier(tx: Tx, tickets: Iterable[str]) -> None:
    """Drop these earlier orders, but for one that the last run accepted and is still read."""
    for ticket in tickets:
        accepted = replies(tx, ticket).get(RUN)
        if not accepted or accepted.run != tx.run.id:
            forget(tx, ticket)


def was_dropped(tx: Tx, ticket: str) -> bool:
    return notes.get(tx, _ORDERS, ticket) is None


def forget(tx: Tx, ticket: str) -> None:
    for who in replies(tx, ticket):
        notes.put(tx, _REPLIES, f"{ticket} {who}", None)
    notes.put(tx, _ORDERS, ticket, None)
