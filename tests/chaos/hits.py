"""Whether the run's faults gave the connector cause to give up on a request."""

import itertools
from dataclasses import dataclass

from connector.pipeline.turns.recovery import FETCH_CUT_SHORT
from connector.rules.request import State
from tests.chaos.hosts import ATTEMPTS


@dataclass
class Hits:
    """How many of a request's turns, and of its fetches of a thread, a fault has cut short."""

    turns: int = 0
    fetches: int = 0
    last_was_fetch: bool = False

    @classmethod
    def of(cls, job, history, faults):
        hits = cls()
        for step, following in itertools.pairwise(history):
            span = step.at.timestamp(), following.at.timestamp()
            if step.what == State.RUNNING and following.what != State.ANSWERED:
                hits.turns += any(fault.hit(job, *span) for fault in faults)
                hits.last_was_fetch = False
            elif following.what == FETCH_CUT_SHORT:
                hits.fetches += any(fault.hit_fetch(*span) for fault in faults)
                hits.last_was_fetch = True
        return hits

    @property
    def justify_giving_up(self):
        """The connector gives up one death sooner on a fetch than on a turn."""
        return self.turns + self.fetches >= ATTEMPTS - self.last_was_fetch
