"""The attached agent: a conversation that someone has open, which takes its work by command."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from connector.errors import ConnectorError
from connector.ledger import requests, threads
from connector.ledger.transaction import Tx
from connector.pipeline import attempts, endings, folder
from connector.pipeline.attempts import Attempt, Worker
from connector.rules import admission
from connector.rules.request import ATTACHED, Closing, Place, Reason, Request, State
from connector.rules.units import duration


def offered(tx: Tx) -> list[Request]:
    """What `take` would grant."""
    return [r for r in requests.placed(tx, Place.OFFERED) if not _refusal(tx, r)]


def take(tx: Tx, request: Request, host: str, state_dir: Path) -> Attempt:
    if request.place is not Place.OFFERED:
        raise ConnectorError(f"Request {request.id} cannot be taken: {_why_not(request)}.")
    if closing := _refusal(tx, request):
        raise ConnectorError(f"Request {request.id} cannot be taken: {closing.reason}.")
    attempt = attempts.begin(tx, request.id, Worker(host, state_dir, ATTACHED))
    if attempt is None:
        raise ConnectorError(
            f"Cannot write to {state_dir / 'files'}; mend that, and take it again."
        )
    return attempt


def reply(tx: Tx, request: Request, text: str, state_dir: Path) -> None:
    if request.state is not State.RUNNING or request.worker != ATTACHED:
        why = "take it first" if request.place is Place.OFFERED else _why_not(request)
        raise ConnectorError(f"Request {request.id} cannot be answered: {why}.")
    if len(text.encode(errors="replace")) > tx.policy.max_output:
        raise ConnectorError(f"Nothing was sent: {admission.output_too_large(tx.policy).detail}.")
    files = folder.folder_for(state_dir, request.id)
    attempts.deliver(tx, request, text, files)
    folder.tidy(files)


def is_overdue(tx: Tx) -> bool:
    return next(_overdue(tx), None) is not None


def expire(tx: Tx) -> None:
    """End with a notice what can no longer be taken, and what was taken and never answered."""
    for request, closing in list(_overdue(tx)):
        endings.close(tx, request, closing)
        attempts.close_refused(tx, threads.id_of(request))


def _overdue(tx: Tx) -> Iterator[tuple[Request, Closing]]:
    for request in requests.placed(tx, Place.OFFERED):
        if closing := _refusal(tx, request):
            yield request, closing
    for request in requests.placed(tx, Place.WORKING):
        if request.due_at and request.due_at <= tx.now:
            yield request, Closing(Reason.TIMED_OUT, duration(tx.policy.timeout))


def extend(tx: Tx, asleep: timedelta) -> None:
    for request in requests.placed(tx, Place.WORKING):
        if request.due_at:
            requests.update(tx, request, due_at=request.due_at + asleep)


def _refusal(tx: Tx, request: Request) -> Closing | None:
    thread = threads.of(tx, request)
    if thread.owner:  # the open conversation has one login, which cannot be swapped
        return Closing(Reason.THREAD_LOCKED, "this agent cannot use your own credentials")
    return attempts.refusal(tx, request, thread)


def _why_not(request: Request) -> str:
    if request.state is State.RUNNING:
        return "it is taken already"
    if request.state is State.QUEUED:
        return "it is behind another, or is not for the attached agent; see `connector watch`"
    return f"it is {request.state}" + (f" ({request.reason})" if request.reason else "")
