"""Each thread's line of requests. Only the one at the front has a place, and can be started."""

from datetime import datetime

from connector.ledger import requests, threads
from connector.ledger.transaction import Topic, Tx
from connector.rules.fairness import next_rank
from connector.rules.request import ATTACHED, Place, Request, State


def advance(tx: Tx, thread_id: int) -> None:
    """Bring the thread's earliest queued request to the front, unless work there has begun."""
    front = requests.front(tx, thread_id)
    if front and (front.state is State.RUNNING or front.interrupted):
        return
    first = requests.first_queued(tx, thread_id)
    if first is None or (front and front.id == first.id):
        return
    if front:
        requests.update(tx, front, place=None, due_at=None)
    if first.needs_brief:
        send_to_briefing(tx, first)
    else:
        make_ready(tx, first)


def send_to_briefing(tx: Tx, request: Request) -> None:
    _place(tx, request, Place.BRIEFING, tx.now)
    tx.ring(Topic.BRIEFING)


def make_ready(tx: Tx, request: Request, due_at: datetime | None = None) -> None:
    if tx.policy.agent_for(request.chat, request.channel) == ATTACHED:
        _place(tx, request, Place.OFFERED, tx.now)
        tx.ring(Topic.TURNS)
    else:
        tx.dispatch(_place(tx, request, Place.READY, due_at or tx.now))


def leave(tx: Tx, request: Request) -> None:
    """`request`, as it was before it moved on, has left its place to others."""
    if request.place:
        advance(tx, threads.id_of(request))
    if request.place is Place.WORKING and request.interrupted:
        for waiting in requests.placed(tx, Place.ASIDE):
            make_ready(tx, waiting)


def _place(tx: Tx, request: Request, place: Place, due_at: datetime) -> Request:
    rank = next_rank(*requests.ranks(tx, place, request.sender))
    return requests.update(tx, request, place=place, rank=rank, due_at=due_at)
