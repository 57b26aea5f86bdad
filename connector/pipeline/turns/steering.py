"""Further requests that go into a running turn: their record in the ledger.

A steered request stays queued until the turn ends, and `queue` then ends it too, or lets it wait
on. So after a kill there is nothing to undo: the resumed turn takes it in again.
"""

from collections.abc import Mapping

from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.tables import requests, threads
from connector.rules import steering
from connector.rules.ids import RequestId
from connector.rules.request import Request, State

_MOST_WAITING = 50  # only so many of a thread's queue are looked at; the rest wait their turn


def offer(tx: Tx, request: Request) -> None:
    """Steer a request that was just queued into its thread's turn, if one has begun."""
    head = None if request.phase else requests.head(tx, threads.id_of(request))
    if head and (head.state is State.RUNNING or head.interrupted):
        for each in _joining(tx, head):
            if each.steered_into is None:
                _join(tx, head, each, unheard=True)


def gather(tx: Tx, head: Request) -> list[Request]:
    """Take into an attempt that begins all that can go into its prompt."""
    joining = {each.id: each for each in _joining(tx, head)}
    for earlier in requests.steered_into(tx, head):
        if earlier.id not in joining:
            requests.update(tx, earlier.id, steered_into=None, unheard=False)
    return [_join(tx, head, each, unheard=False) for each in joining.values()]


def _joining(tx: Tx, head: Request) -> list[Request]:
    if not steering.can_be_steered(head, tx.policy):
        return []
    thread = threads.get(tx, threads.id_of(head))
    waiting = requests.in_thread(tx, thread.id, State.QUEUED, _MOST_WAITING)
    return [*steering.joining(head, waiting, thread, tx.policy)]


def _join(tx: Tx, head: Request, request: Request, *, unheard: bool) -> Request:
    if not requests.get(tx, head.id).steered:
        requests.update(tx, head.id, steered=True)
    if request.steered_into is None:
        tx.log(request, "steered", f"into request {head.id}")
    tx.notify(Topic.ATTEMPTS)
    return requests.update(tx, request.id, steered_into=head.id, unheard=unheard)


def edit(tx: Tx, request: Request, text: str) -> None:
    """Give new words to a request that is in a turn, as its head or steered into it."""
    requests.update(tx, request.id, text=text, unheard=True)
    tx.notify(Topic.ATTEMPTS)


def present_words(tx: Tx, attempt: Request) -> dict[RequestId, str] | None:
    """The text of each request in the turn, or None if the attempt is over."""
    if (head := requests.still_running(tx, attempt)) is None:
        return None
    return {each.id: each.text for each in (head, *requests.steered_into(tx, head))}


def note_heard(tx: Tx, attempt: Request, heard: Mapping[RequestId, str]) -> None:
    """Record that the model has seen these words. Any that were edited since do not count."""
    for request_id, text in (present_words(tx, attempt) or {}).items():
        if heard.get(request_id) == text:
            tx.log(requests.update(tx, request_id, unheard=False), "heard", "by the model")
