"""Picking up after a stop. The ledger is the journal: a turn still running was interrupted."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from connector.ledger import accounts, notes, posts, requests, runs
from connector.ledger.runs import Process
from connector.ledger.transaction import Tx
from connector.pipeline import admission, endings, handoff, line
from connector.rules import resume, wording
from connector.rules.policy import Policy
from connector.rules.post import Kind
from connector.rules.request import Place, Request, State


def start_run(tx: Tx, started_at: datetime, process: Process, policy: Policy) -> int:
    """The caller has ended whatever processes earlier runs left behind."""
    runs.start(tx, started_at, process, policy)
    posts.doubt_unsent(tx)
    accounts.lift_holds(tx)  # a restart is how an operator says "try now"
    notes.put(tx, notes.PRESSURE, process.host, None)
    admission.enforce(tx)
    # A worker's turn, and one that the attached agent took, outlive the run.
    ours = [request for request in requests.placed(tx, Place.WORKING) if request.worker is None]
    resume_or_close(tx, [_count_death(tx, request) for request in ours])
    for place in (Place.READY, Place.OFFERED, Place.ASIDE):
        for request in requests.placed(tx, place):
            line.send_to_briefing(tx, request)
    handoff.hand_off_held(tx)
    return tx.run.id


def _count_death(tx: Tx, request: Request) -> Request:
    clean = runs.ended_cleanly(tx, request.run_id)
    return request if clean else replace(request, deaths=request.deaths + 1)


def resume_or_close(tx: Tx, interrupted: Sequence[Request]) -> None:
    """Each request is running, with its `deaths` brought up to date."""
    verdicts = resume.choose(interrupted, tx.policy, tx.now)
    for request in interrupted:
        requests.update(tx, request, deaths=request.deaths)
        if closing := verdicts[request.id]:
            endings.close(tx, request, closing)
        else:
            line.make_ready(tx, put_back(tx, request, "to resume after an interruption"))
            line.leave(tx, request)


def put_back(tx: Tx, request: Request, why: str) -> Request:
    """The caller gives it its place at the front of its thread again."""
    if draft := posts.draft_of(tx, request):
        posts.revise(tx, draft, Kind.DRAFT, wording.DRAFT_PAUSED)
    return requests.move(tx, request, State.QUEUED, why, interrupted=True)
