"""Takes up a closed request again, for the operator or for the person who made it."""

from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.tables import posts, requests, threads
from connector.pipeline.turns import queue
from connector.rules.command import read_command
from connector.rules.gate import untrusted
from connector.rules.post import Kind
from connector.rules.request import Reason, Request, State
from connector.rules.thread import Thread


def carrier(tx: Tx, request: Request) -> Request:
    """The request to retry for this one: itself, unless another has its files or its answer."""
    carried = request.attachments or request.reason is Reason.UNDELIVERABLE
    if request.state is State.CLOSED and request.steered_into and carried:
        return requests.get(tx, request.steered_into)
    return request


def reopen(tx: Tx, request: Request, by: str) -> Request:
    """Send its answer again if the chat refused that. Otherwise admit it, to be routed anew."""
    for each in requests.steered_into(tx, request, State.CLOSED):
        if carrier(tx, each).id == request.id:
            queue.move(tx, each.id, State.ANSWERED, f"with request {request.id}")
    afresh = requests.Changes(retries=request.retries + 1, age_from=tx.now)
    if request.reason is Reason.UNDELIVERABLE and request.answer:
        answered = queue.move(tx, request.id, State.ANSWERED, "to be sent again", **afresh)
        posts.add(tx, answered, Kind.ANSWER, request.answer)
        return answered
    thread = _thread_for(tx, request)
    afresh |= {"thread_id": thread.id, "owner": thread.owner, "admitted_by": tx.run.id}
    afresh |= {"deaths": 0, "interrupted": False, "implied": False, "deferred": True}
    return queue.move(tx, request.id, State.ADMITTED, f"retried by {by}", **afresh)


def _thread_for(tx: Tx, request: Request) -> Thread:
    if request.thread_id:
        return threads.get(tx, request.thread_id)
    found = threads.find(tx, request.chat, request.channel, request.thread)
    return found or threads.open_for(tx, request)


def command(tx: Tx, request: Request, thread: Thread, argument: str) -> str:
    """Retry the speaker's last closed request, and all that had been in one turn with it."""
    closed = requests.in_thread(tx, thread.id, State.CLOSED)
    own = [each for each in closed if each.sender == request.sender and _can_retry(tx, each)]
    if not own:
        return "You have no request here that I could try again."
    turn = own[-1].steered_into or own[-1].id
    for each in own:
        if turn in (each.id, each.steered_into):
            reopen(tx, each, request.person)
    tx.notify(Topic.HANDOFF)
    return f"Trying request {turn} again."


def _can_retry(tx: Tx, request: Request) -> bool:
    invocation = read_command(request.text)
    is_retry = invocation is not None and invocation.command.name == "retry"
    gone = request.purged or request.reason is Reason.WITHDRAWN
    carried = carrier(tx, request).id != request.id
    return not (is_retry or gone or carried or untrusted(request, tx.policy))
