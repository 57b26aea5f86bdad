"""The buttons that a request's page offers, each with what pressing it will do."""

from dataclasses import dataclass

from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import requests
from connector.pipeline import admin
from connector.pipeline.outbox import failures
from connector.rules.ids import PersonId
from connector.rules.request import Reason, Request, State
from connector.rules.units import counted


@dataclass(frozen=True, slots=True)
class Button:
    action: str  # the last part of its route
    label: str
    effect: str  # or why it cannot be pressed
    enabled: bool = True


def for_request(tx: Tx, request: Request) -> list[Button]:
    match request.state:
        case State.SEEN:
            return []
        case State.ANSWERED:
            return _for_failing_posts(tx, request)
        case State.CLOSED if _grant_would_help(tx, request):
            effect = (
                f"From then on {request.detail} can set the agent to work, until you run "
                "`connector disallow`. This request runs only if you then retry it."
            )
            return [Button("allow", "Let them in", effect)]
        case State.CLOSED:
            return [_retry(tx, request)]
        case _:
            return [_stop(tx, request)]


def _grant_would_help(tx: Tx, request: Request) -> bool:
    if request.reason is not Reason.NOT_ALLOWED or tx.policy.ignores_grants:
        return False
    chat, _, sender = request.detail.partition(":")
    is_open = tx.policy.is_open(chat, request.channel, sender)
    return is_open and PersonId(request.detail) not in tx.policy.allowed


def _retry(tx: Tx, request: Request) -> Button:
    if obstacle := admin.obstacle_to_retry(tx, request):
        return Button("retry", "Retry", f"It cannot be retried: {obstacle}.", enabled=False)
    if request.reason is Reason.UNDELIVERABLE and request.answer:
        return Button("retry", "Retry", "Posts the answer again. The agent does not start.")
    return Button("retry", "Retry", "Runs it again, whatever its age.")


def _stop(tx: Tx, request: Request) -> Button:
    losses = ["Ends the agent's turn"] if request.state is State.RUNNING else ["Closes it"]
    if request.asking:
        losses.append("withdraws its question")
    if steered := requests.steered_into(tx, request):
        losses.append(f"closes the {counted(len(steered), 'request')} steered into it")
    return Button("stop", "Stop", f"{', '.join(losses)}, and tells the thread.")


def _for_failing_posts(tx: Tx, request: Request) -> list[Button]:
    unsent = failures.unsent(tx, request)
    if not any(post.error for post in unsent):
        return []
    dropped = f"Gives up on {counted(len(unsent), 'post')} that the thread has not seen."
    return [Button("retry", "Retry", "Tries to post it now."), Button("drop", "Drop", dropped)]
