"""What the operator can do to requests, from the command line or the console."""

from dataclasses import replace
from datetime import timedelta

from connector.errors import ConnectorError, UsageError
from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.tables import accounts, notes, posts, requests, runs
from connector.ledger.tables.orders import Order, Verb
from connector.pipeline import access
from connector.pipeline.conversation import retries
from connector.pipeline.intake import admission
from connector.pipeline.outbox import failures
from connector.pipeline.turns import attempts, queue
from connector.rules import advice, gate, limits
from connector.rules.ids import PersonId, RequestId
from connector.rules.policy import Policy
from connector.rules.post import SETTLING
from connector.rules.request import Closing, Phase, Reason, Request, State

_LATELY = timedelta(days=1)
_STOPPABLE = (State.ADMITTED, State.QUEUED, State.RUNNING)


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


def lapsed(tx: Tx) -> list[RequestId]:
    """The held requests that a release would close, as too old or from before a restart."""
    return [
        request.id
        for request in requests.listed(tx, State.ADMITTED)
        if gate.too_early(request, tx.run) or gate.too_old(request, tx.policy, tx.now)
    ]


def release_all(tx: Tx) -> None:
    """Release, and let the lapsed requests run too, as if each had been retried."""
    for request_id in lapsed(tx):
        request = requests.get(tx, request_id)
        requests.update(tx, request_id, retries=request.retries + 1, age_from=tx.now)
        tx.log(request, "kept", "by the operator")
    release(tx)


def _try_held_agents(tx: Tx) -> None:
    accounts.lift_holds(tx)
    for request in requests.in_phase(tx, Phase.READY):
        queue.make_ready(tx, request.id)


def stop(tx: Tx, request: Request) -> None:
    """End a request that waits or runs. Of one that has ended, drop what is yet to be posted."""
    if request.state not in _STOPPABLE and failures.unsent(tx, request):
        drop_posts(tx, request)
    else:
        end_work(tx, request)


def end_work(tx: Tx, request: Request) -> None:
    if request.state not in _STOPPABLE:
        raise ConnectorError(f"Request {request.id} is {request.state}: there is nothing to stop.")
    queue.close(tx, request.id, Closing(Reason.STOPPED, "by the operator"))


def drop_posts(tx: Tx, request: Request) -> None:
    for post in failures.unsent(tx, request):
        failures.give_up(tx, posts.get(tx, post.id), "dropped by the operator")


def retry(tx: Tx, request: Request) -> Request:
    """Admit a closed request again, under today's allowlist and whatever its age.

    Of an answered one whose posts are failing, have those tried again now.
    """
    request = retries.carrier(tx, request)
    failing = [post for post in failures.unsent(tx, request) if post.error]
    if failing and request.state is State.ANSWERED:
        for post in failing:
            posts.update(tx, post, due_at=tx.now + SETTLING)
        return request
    if obstacle := obstacle_to_retry(tx, request):
        raise ConnectorError(f"Request {request.id} cannot be retried: {obstacle}.")
    if (reopened := retries.reopen(tx, request, "the operator")).deferred:
        admission.route(tx, reopened)
    return find(tx, request.id)


def lately_closed(tx: Tx, reason: Reason) -> list[RequestId]:
    return requests.closed_since(tx, reason, tx.now - _LATELY)


def retry_each(tx: Tx, request_ids: list[RequestId]) -> int:
    """Retry those that can be. Returns how many could not."""
    refused = 0
    for request_id in request_ids:
        if obstacle_to_retry(tx, request := requests.get(tx, request_id)):
            refused += 1
        else:
            retry(tx, request)
    return refused


def obstacle_to_retry(tx: Tx, request: Request) -> str | None:
    if request.state is not State.CLOSED:
        return f"it is {request.state}, and only a closed request can be"
    if request.purged:
        return "its text is past retention; ask again in the chat"
    if request.reason is Reason.UNREADABLE:
        return "its message was never read; ask again in the chat"
    closing = gate.untrusted(request, tx.policy)
    if closing and closing.reason is Reason.NOT_ALLOWED:
        return f"not_allowed. {advice.to_let_in(request, closing.detail, tx.policy).rstrip('.')}"
    if closing:
        return closing.reason
    if request.reason is Reason.UNDELIVERABLE and request.answer:  # no turn is needed
        return None
    closing = _would_close_again(tx, request)
    return closing.detail.rstrip(".") if closing else None


def _would_close_again(tx: Tx, request: Request) -> Closing | None:
    """Find the limit or rule that it still breaks. Running into that would post another notice."""
    too_large = limits.attachment_too_large(tx.policy)
    if request.detail == too_large.detail:  # perhaps only its download showed the size
        return too_large
    if closing := limits.over_limit(request, requests.count_waiting(tx, request) + 1, tx.policy):
        return closing
    afresh = replace(request, age_from=tx.now, owner=None)
    return attempts.refusal(tx, afresh) if request.thread_id else None


def let_in(tx: Tx, request: Request) -> None:
    """Allow the person for whom the request was refused. The request itself stays closed."""
    if request.reason is not Reason.NOT_ALLOWED:
        raise ConnectorError(f"Request {request.id} was not refused, so there is nobody to let in.")
    change_access(tx, Order(Verb.ALLOW, person=request.detail))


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
