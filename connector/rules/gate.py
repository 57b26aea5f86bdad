"""The last check before an agent starts, the same for fresh, waiting and resumed work."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from connector.rules import admission
from connector.rules.policy import Policy
from connector.rules.request import Closing, Reason, Request
from connector.rules.thread import Thread
from connector.rules.units import duration


@dataclass(frozen=True, slots=True)
class Spent:
    """US dollars. A day is a day in UTC."""

    on_request: float = 0.0
    by_person_today: float = 0.0
    today: float = 0.0


def refusal(
    request: Request, thread: Thread, spent: Spent, policy: Policy, now: datetime
) -> Closing | None:
    if closing := admission.refusal(request, policy) or too_old(request, policy, now):
        return closing
    if thread.owner and {request.sender, *(request.authors or ())} != {thread.owner}:
        return Closing(Reason.THREAD_LOCKED, "it is locked to someone else")
    if thread.owner and request.person not in policy.with_credentials:
        return Closing(Reason.THREAD_LOCKED, "your own credentials are no longer set up")
    left = budget(spent, policy)
    return left.closing if left and left.dollars <= 0 else None


def too_old(request: Request, policy: Policy, now: datetime) -> Closing | None:
    if now - request.age_from > policy.resume_window:
        return Closing(Reason.TOO_OLD, duration(policy.resume_window))
    return None


@dataclass(frozen=True, slots=True)
class Budget:
    dollars: float
    closing: Closing  # for when they are used up


def budget(spent: Spent, policy: Policy) -> Budget | None:
    """What the tightest cap leaves."""
    caps = (
        (policy.cost_per_request, spent.on_request, "a request", "per_request"),
        (
            policy.cost_per_person_per_day,
            spent.by_person_today,
            "one person's day",
            "per_person_per_day",
        ),
        (policy.cost_per_day, spent.today, "a day", "per_day"),
    )
    budgets = [
        Budget(cap - used, Closing(Reason.OVER_LIMIT, f"{what} may cost ${cap:g} (`spend.{key}`)"))
        for cap, used, what, key in caps
        if cap is not None
    ]
    return min(budgets, key=lambda each: each.dollars, default=None)


def must_stand_aside(request: Request, running: Sequence[Request], policy: Policy) -> bool:
    """A last try runs beside no other interrupted request, so a culprit takes none with it."""

    def on_last_try(each: Request) -> bool:
        return 0 < each.deaths == policy.resume_attempts - 1

    others = [each for each in running if each.interrupted]
    if not request.interrupted or not others:
        return False
    return on_last_try(request) or any(map(on_last_try, others))
