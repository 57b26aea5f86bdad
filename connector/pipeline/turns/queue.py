"""Each thread's queue of requests, and the two ways out of it: an answer or a notice.

Only the head of a queue has a phase, and can be started. Every change of state goes through `move`.
"""

from datetime import datetime, timedelta
from typing import Unpack

from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.tables import briefs, posts, requests, threads
from connector.ledger.tables.requests import Changes
from connector.pipeline.conversation import approvals
from connector.rules import asking, steering, wording
from connector.rules.ids import RequestId, ThreadId
from connector.rules.post import Kind, Outgoing
from connector.rules.request import (
    PHASE_TRANSITIONS,
    TRANSITIONS,
    Closing,
    Phase,
    Reason,
    Request,
    State,
)
from connector.rules.units import AT_ONCE

REACT_AFTER = timedelta(seconds=0.5)  # a quicker answer is its own acknowledgement
WAIT_FOR_WORDS = timedelta(seconds=5)  # for those that explain a file
LONG_WAIT = timedelta(seconds=30)  # after this, the asker has turned away and is pinged

_BELONGS_TO_ONE_STATE = Changes(
    reason=None,
    detail="",
    deferred=False,
    look_up_at=None,
    deadline=None,
    react_at=None,
    unheard=False,
    draft=None,
)


def move(
    tx: Tx, request_id: RequestId, state: State, why: str = "", **changes: Unpack[Changes]
) -> Request:
    """Change a request's state, record that in its history, and advance its thread's queue."""
    before = requests.get(tx, request_id)
    if (before.state, state) not in TRANSITIONS:
        raise ValueError(f"request {request_id} cannot go from {before.state} to {state}")
    if state is State.ADMITTED:  # a retry starts afresh
        changes |= Changes(steered_into=None)
    if before.asking:
        stopped = changes.get("reason") is Reason.STOPPED
        approvals.withdraw(tx, before, asking.STOPPED if stopped else asking.NO_LONGER_NEEDED)
    phase = _phase_on_entering(tx, before, state)
    after = _reposition(tx, before, state, phase, _BELONGS_TO_ONE_STATE | changes)
    tx.log(after, state, why)
    if after.react_at and after.react_at != before.react_at:
        tx.notify(Topic.REACTIONS)
    if state in (State.ANSWERED, State.CLOSED):
        tx.notify(Topic.REPLIES)
        if before.needs_brief and before.state in (State.QUEUED, State.RUNNING):
            briefs.forget(tx, before)
    if before.phase and not phase:
        _promote_next(tx, threads.id_of(before))
    if before.phase is Phase.WORKING and before.interrupted:
        for waiting in requests.in_phase(tx, Phase.ISOLATED):
            make_ready(tx, waiting.id)
    return after


def set_phase(tx: Tx, request_id: RequestId, phase: Phase | None) -> None:
    """Change what a queued request is waiting for."""
    _reposition(tx, requests.get(tx, request_id), State.QUEUED, phase, {})


def make_ready(tx: Tx, request_id: RequestId, due_at: datetime = AT_ONCE) -> None:
    """Let a queue's head go to its agent: now, or at `due_at`."""
    request = requests.get(tx, request_id)
    _reposition(tx, request, State.QUEUED, ready_phase(tx, request), {"due_at": due_at})


def reaction_time(tx: Tx, request: Request) -> datetime | None:
    """When to mark the request in its chat, if the chat can do that."""
    if request.chat not in tx.policy.reacts or request.scheduled:
        return None
    return request.react_at or tx.now + REACT_AFTER


def _phase_on_entering(tx: Tx, request: Request, state: State) -> Phase | None:
    if state is not State.QUEUED:
        return Phase.WORKING if state is State.RUNNING else None
    if request.state is State.RUNNING:  # it stays the head
        return ready_phase(tx, request)
    if head := requests.head(tx, threads.id_of(request)):
        has_begun = head.state is State.RUNNING or head.interrupted
        if has_begun or (head.made_at, head.id) < (request.made_at, request.id):
            return None
        set_phase(tx, head.id, None)  # a message that reached us late goes first
    return first_phase(tx, request)


def first_phase(tx: Tx, request: Request) -> Phase:
    """The phase in which the request starts out as the head of its queue."""
    if request.behind:
        return Phase.CATCHING_UP
    return Phase.BRIEFING if request.needs_brief else ready_phase(tx, request)


def ready_phase(tx: Tx, request: Request) -> Phase:
    pulled = tx.policy.agent_for(request.chat, request.channel) in tx.policy.pulling
    return Phase.OFFERED if pulled else Phase.READY


def _promote_next(tx: Tx, thread_id: ThreadId) -> None:
    if waiting := requests.in_thread(tx, thread_id, State.QUEUED, most=1):
        set_phase(tx, waiting[0].id, first_phase(tx, waiting[0]))
    else:
        threads.update(tx, thread_id, told_held=False)


def _reposition(
    tx: Tx, request: Request, state: State, phase: Phase | None, changes: Changes
) -> Request:
    """Store the phase, and wake whoever deals with that phase."""
    if phase is not request.phase and (request.phase, phase) not in PHASE_TRANSITIONS:
        raise ValueError(f"request {request.id} cannot go from {request.phase} to {phase}")
    is_due = phase in (Phase.BRIEFING, Phase.READY, Phase.OFFERED)
    due_at = AT_ONCE
    if phase is Phase.BRIEFING and request.wordless and tx.now - request.seen_at < WAIT_FOR_WORDS:
        due_at = tx.now + WAIT_FOR_WORDS
    changes = Changes(due_at=due_at if is_due else None) | changes
    request = requests.reposition(tx, request.id, state, phase, changes)
    if is_due:
        tx.notify(Topic.BRIEFING if phase is Phase.BRIEFING else Topic.TURNS)
    elif phase is Phase.CATCHING_UP:
        tx.notify(Topic.CATCH_UP)
    if phase is Phase.READY:
        tx.dispatcher.dispatch(tx, request)
    return request


def answer(tx: Tx, request_id: RequestId, text: str) -> None:
    """End a request with an answer, and add the post that carries it."""
    request = requests.get(tx, request_id)
    for steered in _ending_with(tx, request, None):
        move(tx, steered.id, State.ANSWERED, f"with request {request_id}", answer=text)
    _post_last_word(tx, move(tx, request_id, State.ANSWERED, answer=text), Kind.ANSWER, text)
    if request.unheard:
        posts.add(tx, request, Kind.REMARK, steering.EDIT_TOO_LATE)


def answer_quietly(tx: Tx, request_id: RequestId, text: str) -> None:
    """End a request whose effect shows in the thread without a post of its own."""
    move(tx, request_id, State.ANSWERED, answer=text)


def close(tx: Tx, request_id: RequestId, closing: Closing) -> None:
    """End a request without an answer. If it was admitted, its thread gets a notice."""
    before = requests.get(tx, request_id)
    was = before.state
    why = ": ".join(filter(None, (closing.reason, closing.detail)))
    sharing = requests.steered_into(tx, before, State.ANSWERED)  # its answer was to be theirs
    for each in (*sharing, *_ending_with(tx, before, closing.reason)):  # one notice serves all
        move(tx, each.id, State.CLOSED, why, reason=closing.reason, detail=closing.detail)
    request = move(tx, request_id, State.CLOSED, why, reason=closing.reason, detail=closing.detail)
    if was is State.SEEN:
        return
    if was is State.RUNNING or before.steered_into:
        tx.notify(Topic.ATTEMPTS)
    thread_id, sentence = threads.id_of(request), wording.closed(closing)
    if closing.reason is Reason.WITHDRAWN:
        _retire_draft(tx, request, wording.DRAFT_WITHDRAWN)
        for loose_file in sharing:  # only the words that it had joined are withdrawn
            move(tx, loose_file.id, State.ADMITTED, "it gets a turn of its own", deferred=True)
            tx.notify(Topic.HANDOFF)
    elif thread_id in tx.new_notices:  # one notice serves all that close together
        post_id, closings = tx.new_notices[thread_id]
        closings[request.id] = closing
        posts.update(tx, posts.get(tx, post_id), text=wording.notice(closings))
        _retire_draft(tx, request, wording.DRAFT_GIVEN_UP)
    elif was is not State.ADMITTED or not _told_in_catch_up(tx, request, sentence):
        post = _post_last_word(tx, request, Kind.NOTICE, wording.notice({request.id: closing}))
        tx.new_notices[thread_id] = (post.id, {request.id: closing})


def _ending_with(tx: Tx, head: Request, reason: Reason | None) -> list[Request]:
    """Those steered into the head's turn that end with it. The others go back to waiting."""
    ending = []
    for request in requests.steered_into(tx, head):
        if steering.ends_with_turn(request, reason):
            ending.append(request)
        else:
            requests.update(tx, request.id, steered_into=None, unheard=False)
            tx.log(request, "not steered", "it gets a turn of its own")
    return ending


def _told_in_catch_up(tx: Tx, request: Request, sentence: str) -> bool:
    """Did this run's catch-up, which can take many commits, just post the same notice here?"""
    if request.retries or request.reason is Reason.STOPPED or request.made_at >= tx.run.started_at:
        return False
    latest = posts.latest(tx, threads.id_of(request))
    return (
        latest is not None
        and latest.kind is Kind.NOTICE
        and sentence in latest.text
        and tx.run.started_at <= latest.created_at
    )


def _post_last_word(tx: Tx, request: Request, kind: Kind, text: str) -> Outgoing:
    """Edit the draft into the last word, or else add a post.

    An edit notifies nobody, so it serves only while the draft is recent and still the latest post.
    """
    threads.update(tx, threads.id_of(request), replied=True)
    worked_long = request.attempt > 0 and tx.now - request.seen_at > LONG_WAIT
    earlier = posts.of_request(tx, request)
    if draft := next((post for post in earlier if post.kind is Kind.DRAFT), None):
        edit_serves = not worked_long and request.chat not in tx.policy.mails_posts
        if edit_serves and not draft.edit_in_doubt and posts.latest(tx, draft.thread_id) == draft:
            return posts.revise(tx, draft, kind, text)
        stub = wording.DRAFT_SUPERSEDED if kind is Kind.ANSWER else wording.DRAFT_GIVEN_UP
        posts.revise(tx, draft, Kind.STUB, stub)
    return posts.add(tx, request, kind, text, worked_long and not request.scheduled, len(earlier))


def _retire_draft(tx: Tx, request: Request, text: str) -> None:
    if draft := posts.draft_of(tx, request):
        posts.revise(tx, draft, Kind.STUB, text)
