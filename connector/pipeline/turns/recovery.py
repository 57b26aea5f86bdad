"""Picking up after a stop. The ledger is the journal: a turn still running was interrupted."""

from collections.abc import Callable, Sequence
from datetime import datetime

from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import accounts, feeds, notes, posts, requests, runs
from connector.ledger.tables.runs import Process
from connector.pipeline import access
from connector.pipeline.conversation import approvals
from connector.pipeline.intake import admission, catch_up
from connector.pipeline.turns import queue
from connector.rules import resume, wording
from connector.rules.policy import Policy, Run
from connector.rules.post import PROGRESS, Kind, Outgoing
from connector.rules.request import Phase, Request, State
from connector.rules.units import AT_ONCE

FETCH_CUT_SHORT = "fetch cut short"  # a step in a request's history


def start_run(tx: Tx, started_at: datetime, process: Process, policy: Policy) -> Run:
    """Record a new run, and take up what earlier ones left. Their processes must be gone."""
    last_run = tx.run.id
    runs.start(tx, started_at, process, access.with_grants(tx, policy))
    posts.doubt_unsent(tx)
    accounts.lift_holds(tx)  # a restart is how an operator says "try now"
    notes.put(tx, notes.PRESSURE, process.host, None)
    access.enforce(tx)
    # A worker's turn, and one that an agent has pulled, outlive the run.
    ours = [request for request in requests.in_phase(tx, Phase.WORKING) if request.worker is None]
    resume_or_close(tx, ours, died=lambda request: not runs.ended_cleanly(tx, request.run_id))
    _blame_fetches(tx, died=not runs.ended_cleanly(tx, last_run))
    catch_up.hold_back_leftovers(tx)
    feeds.forget_channel_errors(tx)
    admission.hand_off_admitted(tx)
    return tx.run


def pause(tx: Tx) -> list[Outgoing]:
    """Reword what this run's turns leave standing as it ends. Returns the edits to make."""
    edits = []
    for request in requests.in_phase(tx, Phase.WORKING):
        if request.worker is None:
            approvals.note_restart(tx, request)
            if draft := posts.draft_of(tx, request):
                in_doubt = draft.edit_in_doubt or bool(draft.due_at and draft.messages)
                draft = posts.update(tx, draft, edit_in_doubt=in_doubt)
                posts.revise(tx, draft, Kind.DRAFT, wording.DRAFT_PAUSED)
            due = (post for post in posts.of_request(tx, request) if post.due_at)
            edits += [post for post in due if post.kind in PROGRESS and post.messages]
    return edits


def resume_or_close(tx: Tx, running: Sequence[Request], died: Callable[[Request], bool]) -> None:
    """Queue interrupted requests again, or give up. `died` says whose attempt ended uncleanly."""
    counted = [requests.update(tx, each.id, deaths=each.deaths + died(each)) for each in running]
    verdicts = resume.choose(counted, tx.policy, tx.now)
    for request in counted:
        approvals.note_restart(tx, request)
        if closing := verdicts[request.id]:
            queue.close(tx, request.id, closing)
        else:
            put_back(tx, request, "to resume after an interruption", AT_ONCE)


def _blame_fetches(tx: Tx, *, died: bool) -> None:
    """Count a death against each request whose brief was being fetched at the time."""
    for request in requests.in_phase(tx, Phase.BRIEFING):
        if request.fetching:
            request = requests.update(tx, request.id, fetching=False, deaths=request.deaths + died)
            if not died:
                continue
            tx.log(request, FETCH_CUT_SHORT, "the connector died while reading its thread or files")
            if closing := resume.after_fatal_fetch(request, tx.policy):
                queue.close(tx, request.id, closing)


def put_back(tx: Tx, request: Request, why: str, due_at: datetime) -> None:
    """Move a running request back to queued. It stays the head of its thread's queue."""
    if draft := posts.draft_of(tx, request):
        posts.revise(tx, draft, Kind.DRAFT, wording.DRAFT_PAUSED)
    queue.move(tx, request.id, State.QUEUED, why, interrupted=True, due_at=due_at)
