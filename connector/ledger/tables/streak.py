"""The turns that have failed since the last one succeeded.

Only a failure writes. Whether an answer has come since is read from the requests' history, so an
answer costs no statement here.
"""

from dataclasses import asdict, dataclass

import sqlalchemy as sa

from connector.ledger.engine.transaction import Tx
from connector.ledger.schema import events, requests
from connector.ledger.tables import notes
from connector.ledger.tables.requests import get
from connector.rules import failures
from connector.rules.command import queued_command
from connector.rules.ids import RequestId
from connector.rules.request import Reason, Request, State

_FAILURES = (Reason.AGENT_FAILED, Reason.TIMED_OUT, Reason.TOO_MANY_ATTEMPTS)


@dataclass(frozen=True, slots=True)
class Streak:
    turns: int
    unstarted: bool  # in one of them, the agent's program did not even start
    latest: RequestId
    last_event: int  # in any request's history, when that one failed


def current(tx: Tx) -> Streak | None:
    stored = notes.get(tx, notes.AGENTS, "streak")
    streak = Streak(**stored) if stored else None
    return None if streak is None or _answered_since(tx, streak.last_event) else streak


def extend(tx: Tx, ended: Request) -> None:
    """Count the request, whose turn has just ended, if the agent failed at it."""
    if ended.reason not in _FAILURES or queued_command(ended):
        return
    turns, unstarted = 1, failures.did_not_start(ended.detail)
    if before := current(tx):
        turns, unstarted = before.turns + 1, before.unstarted or unstarted
    last_event = tx.execute(sa.select(sa.func.max(events.c.id))).scalar() or 0
    notes.put(tx, notes.AGENTS, "streak", asdict(Streak(turns, unstarted, ended.id, last_event)))


def _answered_since(tx: Tx, event: int) -> bool:
    """Has an agent answered? A command, and an old answer that is sent again, prove nothing."""
    c = events.c
    had_a_turn = sa.exists().where(requests.c.id == c.request_id, requests.c.attempt > 0)
    answers = sa.select(c.id, c.request_id).where(c.what == State.ANSWERED, c.detail == "")
    answers = answers.where(had_a_turn).order_by(c.id).limit(1)
    while answer := tx.execute(answers.where(c.id > event)).first():
        if not queued_command(get(tx, answer.request_id)):
            return True
        event = answer.id
    return False
