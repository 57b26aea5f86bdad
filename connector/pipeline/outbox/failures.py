"""What becomes of a post that cannot be sent. `rules.post.after_failure` decides."""

from datetime import timedelta

from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.tables import briefs, feeds, posts, requests
from connector.pipeline.conversation import approvals
from connector.pipeline.turns import queue
from connector.ports import ChatError, Refused, SignInRefused, Throttled
from connector.rules import wording
from connector.rules.ids import PostId
from connector.rules.post import (
    PROGRESS,
    SECOND_LOOK,
    SETTLING,
    WHOLE_ANSWER,
    Fault,
    Kind,
    Outgoing,
    PostState,
    Remedy,
    after_failure,
)
from connector.rules.request import Closing, Reason, Request, State

_AWAITED = (Kind.ANSWER, Kind.FILE, Kind.QUESTION)


def record(tx: Tx, tried: Outgoing, error: ChatError, pause: timedelta) -> None:
    post = posts.get(tx, tried.id)
    if post.due_at is None:  # it was dropped meanwhile
        return
    fault = _fault(tx, post, error)
    may_have_happened = not isinstance(error, Refused | Throttled | SignInRefused)
    if may_have_happened and tried.kind is Kind.DRAFT and tried.messages:
        post = posts.update(tx, post, edit_in_doubt=True)
    match remedy := after_failure(post, tried.revision, fault, tx.now):
        case Remedy.WAIT | Remedy.PARK:
            post = posts.update(
                tx,
                post,
                unsure=post.unsure or may_have_happened,
                tries=post.tries + 1,
                error=str(error),
                due_at=tx.now + (max(pause, SETTLING) if may_have_happened else pause),
                failing_since=None if fault is Fault.OUTAGE else post.failing_since or tx.now,
            )
            if remedy is Remedy.PARK:
                _park(tx, post)
        case Remedy.TRY_NEW_WORDS:
            tx.notify(Topic.OUTBOX)
        case Remedy.SEND_ANEW:
            _send_anew(tx, post)
        case Remedy.GIVE_UP:
            give_up(tx, post, str(error))


def _fault(tx: Tx, post: Outgoing, error: ChatError) -> Fault:
    if isinstance(error, Refused):
        return Fault.REFUSAL
    if isinstance(error, Throttled | SignInRefused) or feeds.get(tx, post.chat).error:
        return Fault.OUTAGE
    if post.parked and post.failing_since and posts.others_sent_since(tx, post, post.failing_since):
        return Fault.SINGLED_OUT
    return Fault.TROUBLE


def _park(tx: Tx, post: Outgoing) -> None:
    posts.park(tx, post)
    if post.kind in _AWAITED:
        posts.add(tx, requests.get(tx, post.request_id), Kind.REMARK, wording.POST_STUCK)


def retract_remark(tx: Tx, post: Outgoing) -> None:
    """Drop the word that a post is stuck, unless the chat has it already."""
    for each in unsent(tx, requests.get(tx, post.request_id)):
        if each.text == wording.POST_STUCK:
            posts.settle(tx, each)


def _send_anew(tx: Tx, post: Outgoing) -> None:
    fresh = posts.Changes(messages=None, revision=0, unsure=False, edit_in_doubt=False)
    posts.update(tx, post, **fresh | {"key": f"{post.key}x"})
    if post.edit_in_doubt:  # its draft is still there
        stub = posts.add(tx, requests.get(tx, post.request_id), Kind.STUB, wording.DRAFT_SUPERSEDED)
        posts.update(tx, stub, messages=post.messages, revision=1)


def unsent(tx: Tx, request: Request) -> list[Outgoing]:
    return [p for p in posts.of_request(tx, request) if p.due_at and p.kind not in PROGRESS]


def give_up(tx: Tx, post: Outgoing, why: str) -> None:
    """Abandon a post, and tell its thread if that leaves something out."""
    posts.settle(tx, post, error=why)
    briefs.forget_upload(tx, post)
    retract_remark(tx, post)
    if post.kind is Kind.ANSWER or (post.kind is Kind.FILE and post.text == WHOLE_ANSWER):
        _close_answered(tx, post, Closing(Reason.UNDELIVERABLE, why))
    elif post.kind is Kind.QUESTION:
        approvals.unaskable(tx, requests.get(tx, post.request_id))
    elif post.kind is Kind.FILE:
        refused = f"The chat refused the file {wording.code(post.text)}."
        posts.add(tx, requests.get(tx, post.request_id), Kind.REMARK, refused)


def withhold(tx: Tx, post_id: PostId, forbidden: Closing | None) -> None:
    """Settle a post that is not to be shown after all, as when its asker has left the allowlist."""
    post = posts.get(tx, post_id)
    if forbidden and post.kind is Kind.ANSWER:  # it may be in the chat as a draft
        post = posts.update(tx, post, rank=None, parts=None, blob=None)
        posts.revise(tx, post, Kind.STUB, wording.DRAFT_GIVEN_UP)
        _close_answered(tx, post, forbidden)
    elif post.kind is Kind.STUB and post.state is PostState.IN_DOUBT and not post.parked:
        posts.update(tx, post, parked=True, due_at=tx.now + SECOND_LOOK)
    else:
        posts.settle(tx, post)
        briefs.forget_upload(tx, post)


def _close_answered(tx: Tx, post: Outgoing, closing: Closing) -> None:
    if requests.get(tx, post.request_id).state is State.ANSWERED:
        queue.close(tx, post.request_id, closing)
