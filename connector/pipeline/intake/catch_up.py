"""Holds back a request from a chat's backlog until the rest of its thread has been read.

The unread part may hold a `stop` for it, or its deletion. Such a request is `behind`, and as the
head of its queue it has the phase CATCHING_UP.
"""

from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import requests
from connector.pipeline.turns import queue, steering
from connector.rules.request import Phase, State


def hold_back_leftovers(tx: Tx) -> None:
    """Hold back all that an earlier run left waiting."""
    for request in requests.in_state(tx, State.SEEN, State.ADMITTED, State.QUEUED):
        requests.update(tx, request.id, behind=True)
        if request.phase:
            queue.set_phase(tx, request.id, Phase.CATCHING_UP)


def waiting_threads(tx: Tx, chat: str) -> list[tuple[str, str]]:
    heads = requests.in_phase(tx, Phase.CATCHING_UP)
    return [(r.channel, r.thread) for r in heads if r.chat == chat and not r.scheduled]


def release(tx: Tx, chat: str, thread: tuple[str, str] | None = None) -> None:
    """Let a chat's requests go on, or only those of one (channel, thread).

    Nothing goes on while a pointer from an allowed person has yet to be tried: it may be the stop.
    """
    pointers = (r for r in requests.in_state(tx, State.SEEN) if r.chat == chat)
    if any(not r.from_stranger and not r.look_ups for r in pointers):
        return
    for request in requests.behind(tx, chat, thread):
        request = requests.update(tx, request.id, behind=False)
        if request.phase is Phase.CATCHING_UP:
            queue.set_phase(tx, request.id, queue.first_phase(tx, request))
        elif request.state is State.QUEUED:
            steering.offer(tx, request)
