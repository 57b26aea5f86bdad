"""What the operator can do to requests, from the command line or the console."""

from connector.errors import ConnectorError, UsageError
from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.tables import accounts, notes, posts, requests, runs
from connector.ledger.tables.orders import Order, Verb
from connector.pipeline import access
from connector.pipeline.conversation import retries
from connector.pipeline.intake import admission
from connector.pipeline.outbox import failures
from connector.pipeline.turns import queue
from connector.rules import advice
from connector.rules.gate import untrusted
from connector.rules.ids import PersonId
from connector.rules.policy import Policy
from connector.rules.post import SETTLING
from connector.rules.request import Closing, Phase, Reason, Request, State


def find(tx: Tx, request_id: int) -> Request:
    request = requests.find(tx, request_id)
    if request is None:
        raise ConnectorError(f"There is no request {request_id}. `connector requests` lists them.")
    return request


def hold(tx: Tx) -> None:
    notes.set_hold(tx, True)


def release(tx: Tx) -> None:
    """End the operator's hold, and try a held agent again at once."""
    notes.set_hold(tx, False)
    tx.notify(Topic.HANDOFF)
    if accounts.holds(tx):
        _try_held_agents(tx)


def _try_held_agents(tx: Tx) -> None:
    accounts.lift_holds(tx)
    for request in requests.in_phase(tx, Phase.READY):
        queue.make_ready(tx, request.id)


def stop(tx: Tx, request: Request) -> None:
    """End a request that waits or runs. Of one that has ended, drop what is yet to be posted."""
    if request.state in (State.ADMITTED, State.QUEUED, State.RUNNING):
        queue.close(tx, request.id, Closing(Reason.STOPPED, "by the operator"))
    elif unsent := failures.unsent(tx, request):
        for post in unsent:
            failures.give_up(tx, posts.get(tx, post.id), "dropped by the operator")
    else:
        raise ConnectorError(f"Request {request.id} is {request.state}: there is nothing to stop.")


def retry(tx: Tx, request: Request) -> Request:
    """Admit a closed request again, under today's allowlist and whatever its age.

    Of an answered one whose posts are failing, have those tried again now.
    """
    failing = [post for post in failures.unsent(tx, request) if post.error]
    if failing and request.state is State.ANSWERED:
        for post in failing:
            posts.update(tx, post, due_at=tx.now + SETTLING)
        return request
    if obstacle := _obstacle(tx, request):
        raise ConnectorError(f"Request {request.id} cannot be retried: {obstacle}.")
    if (reopened := retries.reopen(tx, request, "the operator")).deferred:
        admission.route(tx, reopened)
    return find(tx, request.id)


def _obstacle(tx: Tx, request: Request) -> str | None:
    if request.state is not State.CLOSED:
        return f"it is {request.state}, and only a closed request can be"
    if request.purged:
        return "its text is past retention; ask again in the chat"
    if request.reason is Reason.UNREADABLE:
        return "its message was never read; ask again in the chat"
    closing = untrusted(request, tx.policy)
    if closing and closing.reason is Reason.NOT_ALLOWED:
        return f"not_allowed. {advice.to_let_in(request, closing.detail, tx.policy).rstrip('.')}"
    return closing.reason if closing else None


def change_access(tx: Tx, order: Order, policy: Policy | None = None) -> str:
    """Allow or disallow a person as the operator, and say what that did."""
    person = PersonId(order.person)
    try:
        if order.verb == Verb.ALLOW:
            return f"{person} {access.allow(tx, person, 'the operator', policy)}"
        return f"{person} {access.disallow(tx, person, policy)}"
    except UsageError as error:
        raise UsageError(f"{person} {error}") from None


def apply(tx: Tx, policy: Policy) -> None:
    """Change the live run's policy. Whoever it no longer allows is stopped."""
    runs.set_policy(tx, access.with_grants(tx, policy))
    access.enforce(tx)
    for phase in (Phase.READY, Phase.OFFERED):  # a channel's agent may have changed
        for request in requests.in_phase(tx, phase):
            if queue.ready_phase(tx, request) is not phase:
                queue.make_ready(tx, request.id)
    if accounts.holds(tx):  # a new key may be why the file was changed
        _try_held_agents(tx)
