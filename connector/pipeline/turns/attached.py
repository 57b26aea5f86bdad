"""An agent that pulls its work with `watch`, `take` and `reply`, such as an open conversation."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from connector.errors import ConnectorError
from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import requests, threads
from connector.pipeline.turns import attempts, files, queue, recovery
from connector.pipeline.turns.attempts import Attempt, Site
from connector.rules import limits
from connector.rules.request import Closing, Phase, Reason, Request, State
from connector.rules.units import AT_ONCE, duration


def offered(tx: Tx) -> list[Request]:
    """What can be taken now."""
    return [r for r in requests.in_phase(tx, Phase.OFFERED) if not _refusal(tx, r)]


def take(tx: Tx, request: Request, host: str, state_dir: Path) -> Attempt:
    if request.phase is not Phase.OFFERED:
        raise ConnectorError(f"Request {request.id} cannot be taken: {_why_not(request)}.")
    if closing := _refusal(tx, request):
        raise ConnectorError(f"Request {request.id} cannot be taken: {closing.reason}.")
    attempt = attempts.start(tx, request, Site(host, state_dir, worker="attached"))
    requests.update(tx, request.id, deadline=tx.now + tx.policy.timeout)
    if workdir := tx.policy.project_in(request.chat, request.channel):
        gaps = [*attempt.brief.gaps, f"This channel's project is in {workdir}"]
        return replace(attempt, brief=replace(attempt.brief, gaps=gaps))
    return attempt


def check(request: Request) -> None:
    """Raise unless the request is taken and its answer is still wanted."""
    if request.deadline is None:
        raise ConnectorError(f"Do not work on request {request.id}: {_why_not_taken(request)}.")


def give_back(tx: Tx, attempt: Attempt, why: str) -> None:
    if request := requests.still_running(tx, attempt.request):
        recovery.put_back(tx, request, why, AT_ONCE)


def reply(tx: Tx, request: Request, text: str, returned: files.Returned) -> None:
    if request.deadline is None:
        raise ConnectorError(f"Request {request.id} cannot be answered: {_why_not_taken(request)}.")
    if len(text.encode(errors="replace")) > tx.policy.max_output:
        raise ConnectorError(f"Nothing was sent: {limits.output_too_large(tx.policy).detail}.")
    attempts.deliver(tx, request, text, returned)


def is_overdue(tx: Tx) -> bool:
    return next(_overdue(tx), None) is not None


def expire(tx: Tx) -> None:
    """End with a notice what can no longer be taken, and what was taken and never answered."""
    for request, closing in list(_overdue(tx)):
        queue.close(tx, request.id, closing)
        attempts.close_refused(tx, threads.id_of(request))


def _overdue(tx: Tx) -> Iterator[tuple[Request, Closing]]:
    for request in requests.in_phase(tx, Phase.OFFERED):
        if closing := _refusal(tx, request):
            yield request, closing
    for request in requests.in_phase(tx, Phase.WORKING):
        if request.deadline and request.deadline <= tx.now:
            yield request, Closing(Reason.TIMED_OUT, duration(tx.policy.timeout))


def extend(tx: Tx, asleep: timedelta) -> None:
    """Put off the deadlines by the time that the machine has slept."""
    for request in requests.in_phase(tx, Phase.WORKING):
        if request.deadline:
            requests.update(tx, request.id, deadline=request.deadline + asleep)


def _refusal(tx: Tx, request: Request) -> Closing | None:
    if threads.as_seen_by(tx, request).owner:  # we cannot change this agent's login
        return Closing(Reason.THREAD_LOCKED, "this agent cannot use your own credentials")
    return attempts.refusal(tx, request)


def _why_not_taken(request: Request) -> str:
    return "take it first" if request.phase is Phase.OFFERED else _why_not(request)


def _why_not(request: Request) -> str:
    if request.state is State.RUNNING:
        return "it is taken already"
    if request.state is State.QUEUED:
        return "it is behind another, or is not for the attached agent; see `connector watch`"
    return f"it is {request.state}" + (f" ({request.reason})" if request.reason else "")
