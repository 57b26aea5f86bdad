"""Whether the run's faults gave the connector cause to give up on a request."""

import itertools
from dataclasses import dataclass

from connector.pipeline.turns.recovery import FETCH_CUT_SHORT
from connector.rules.request import State
from tests.chaos.hosts import ATTEMPTS

_TURNING_POINTS = {*State, FETCH_CUT_SHORT}


@dataclass
class Hits:
    """How many of a request's turns, and of its fetches of a thread, a fault has cut short."""

    turns: int = 0
    fetches: int = 0
    last_was_fetch: bool = False

    @classmethod
    def of(cls, job, history, faults):
        """`history` has the true time of each step, and what it was."""
        hits = cls()
        turning_points = [(at, what) for at, what in history if what in _TURNING_POINTS]
        for (began, step), (ended, following) in itertools.pairwise(turning_points):
            if step == State.RUNNING and following != State.ANSWERED:
                hits.turns += any(fault.hit(job, began, ended) for fault in faults)
                hits.last_was_fetch = False
            elif following == FETCH_CUT_SHORT:
                hits.fetches += any(fault.hit_fetch(began, ended) for fault in faults)
                hits.last_was_fetch = True
        return hits

    @property
    def justify_giving_up(self):
        """The connector gives up one death sooner on a fetch than on a turn."""
        return self.turns + self.fetches >= ATTEMPTS - self.last_was_fetch


def in_true_time(history, clocks, since):
    """The history with true times, in each way that keeps its order. The earliest comes first.

    There can be several, because a clock that was set wrong shows some times twice.
    """
    if not history:
        yield []
        return
    step, reading = history[0], history[0].at.timestamp()
    moments = {moment for clock in clocks for moment in clock.true_times(reading)}
    for moment in sorted(each for each in moments if each > since - 1) or [since]:
        for rest in in_true_time(history[1:], clocks, moment):
            yield [(moment, step.what), *rest]
