"""What an agent's error means for the request. ACP has few codes, so the words decide."""

import json
import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from acp import RequestError

from connector.ports import Failure, Held, HoldCause, Interruption, Outcome, TranscriptLost

AUTH_REQUIRED = -32000
MAX_MESSAGE = 4000
LONGEST_BACK_OFF = 60  # seconds
LONGEST_WAIT = 31 * 86400

_STATUS = re.compile(r'(?:status|"code"|httpStatusCode)\W{1,4}([45]\d\d)\b', re.IGNORECASE)
_KILLED = re.compile(r'"signal": "(SIG\w+)"')  # `codex-acp` outlives the Codex that it drives
_TOO_LARGE = re.compile(
    r"prompt is too long|ContextOverflow|context.?(window|length)|input token count", re.IGNORECASE
)
_CAUSES = {
    HoldCause.LOGIN: r"authentication.(required|error)|API.?key.{0,12}(not valid|missing|expired)"
    r"|invalid.{0,3}API.?key|ProviderAuthError|invalid_grant",
    HoldCause.USAGE_LIMIT: r"usage.?limit|rate.?limit|too many requests|credit balance"
    r"|(?<!disk )quota",
    HoldCause.OUTAGE: r"overloaded|high demand|at capacity|service.unavailable|fetch failed"
    r"|^terminated$|stream disconnected|connection (error|failed|reset)|(cannot|unable to) connect"
    r"|ECONN(REFUSED|RESET)|ENOTFOUND|EAI_AGAIN|ETIMEDOUT",
}


@dataclass(frozen=True, slots=True)
class Fault:
    message: str
    status: int | None = None  # the model's, over HTTP
    wait: float | None = None  # seconds until the agent would try again


def fault_of(error: Exception) -> Fault:
    if not isinstance(error, RequestError):
        return Fault(str(error))
    message = f"{error} {json.dumps(error.data)}" if error.data else str(error)
    if error.code == AUTH_REQUIRED:
        return Fault(message, 401)
    # Gemini passes the model's status on as the code, but also gives 500 for faults of its own.
    return Fault(
        message, error.code if error.code in range(401, 600) and error.code != 500 else None
    )


def hold_cause(fault: Fault) -> HoldCause | None:
    message = fault.message[:MAX_MESSAGE]
    stated = _STATUS.search(message)
    status = fault.status or (int(stated[1]) if stated else 0)
    if status == 401:
        return HoldCause.LOGIN
    if status in (402, 429):
        return HoldCause.USAGE_LIMIT
    if status >= 500:
        return HoldCause.OUTAGE
    found = (cause for cause, words in _CAUSES.items() if re.search(words, message, re.IGNORECASE))
    return next(found, None)


def hold(fault: Fault, now: datetime) -> Held:
    """Hold the request, for a fault that the agent itself would retry."""
    if fault.wait and fault.wait > LONGEST_BACK_OFF:  # so the model has named the time
        wait = timedelta(seconds=min(fault.wait, LONGEST_WAIT))
        return Held(hold_cause(fault) or HoldCause.USAGE_LIMIT, now + wait)
    return Held(hold_cause(fault) or HoldCause.OUTAGE)


def judge(fault: Fault, *, may_start_over: bool) -> Outcome:
    """Turn a fault into an outcome. `may_start_over`: it resumed a transcript, and did no work."""
    if killed := _KILLED.search(fault.message):
        return Interruption(f"a part of the agent was ended by {killed[1]}")
    if cause := hold_cause(fault):
        return Held(cause)
    if may_start_over and _TOO_LARGE.search(fault.message):
        return TranscriptLost("it is too large for the model")
    return Failure(f"the agent reported an error: {fault.message}")
