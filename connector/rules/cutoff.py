"""How old a request may be and still be handed to the agent."""

from datetime import datetime

from connector.rules.policy import Run
from connector.rules.request import Closing, Reason, Request
from connector.rules.units import iso


def cutoff(request: Request, run: Run) -> datetime:
    """This run's admission was judged under today's trust; an earlier run's may be out of date.

    Ids are compared, not clocks: an admission in a run's first instant is still that run's.
    """
    window = run.policy.catch_up if request.admitted_by == run.id else run.policy.grace
    return run.started_at - window


def too_early(request: Request, run: Run) -> Closing | None:
    """The operator's `retry` holds whatever the request's age."""
    limit = cutoff(request, run)
    if request.made_at < limit and not request.retries:
        return Closing(Reason.BEFORE_THIS_RUN, f"cutoff {iso(limit)}")
    return None
