"""Which interrupted requests get another attempt, and when a held agent is tried again."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from connector.rules import gate
from connector.rules.ids import RequestId
from connector.rules.policy import Policy
from connector.rules.request import Closing, Reason, Request

_FIRST_WAIT = timedelta(seconds=5)
_LONGEST_WAIT = timedelta(minutes=5)
_LONGEST_WAIT_FOR_RESET = timedelta(minutes=30)  # a limit may be lifted before its stated reset


def choose(
    interrupted: Sequence[Request], policy: Policy, now: datetime
) -> dict[RequestId, Closing | None]:
    """A verdict for each request's id: None to resume it. `deaths` includes the latest one."""
    verdicts = {request.id: _own_verdict(request, policy, now) for request in interrupted}
    hopeful = [request for request in interrupted if verdicts[request.id] is None]
    hopeful.sort(key=lambda request: (request.age_from, request.id), reverse=True)
    for request in hopeful[policy.resume_limit :]:
        verdicts[request.id] = Closing(Reason.OVER_RESUME_LIMIT, str(policy.resume_limit))
    return verdicts


def _own_verdict(request: Request, policy: Policy, now: datetime) -> Closing | None:
    if closing := gate.untrusted(request, policy):
        return closing
    if not policy.resume:
        return Closing(Reason.INTERRUPTED)
    if request.deaths >= policy.resume_attempts:
        return Closing(Reason.TOO_MANY_ATTEMPTS, str(request.deaths))
    return gate.too_old(request, policy, now)


def after_fatal_fetch(request: Request, policy: Policy) -> Closing | None:
    """Judge a request whose brief was being fetched when a run died.

    It is given up one death sooner than a turn, so the turns that died with it keep a last try.
    """
    if request.deaths >= max(policy.resume_attempts - 1, 1):
        return Closing(Reason.TOO_MANY_ATTEMPTS, str(request.deaths))
    return None


def next_try(tries: int, resets_at: datetime | None, now: datetime) -> datetime:
    """When to try an agent again that has been held `tries` times in a row."""
    if resets_at and resets_at > now:
        return min(resets_at, now + _LONGEST_WAIT_FOR_RESET)
    return now + min(_FIRST_WAIT * (1 << min(tries - 1, 10)), _LONGEST_WAIT)
