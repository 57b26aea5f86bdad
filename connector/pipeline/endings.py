"""The two ways in which a request ends. Each commits with the post that tells its thread."""

from collections import Counter
from datetime import timedelta

from connector.ledger import briefs, posts, requests, threads
from connector.ledger.transaction import Topic, Tx
from connector.pipeline import line
from connector.rules import wording
from connector.rules.post import Kind, Outgoing
from connector.rules.request import Closing, Reason, Request, State

# After this long, the asker has turned to something else and should be called back.
LONG_WAIT = timedelta(seconds=30)


def answer(tx: Tx, request: Request, text: str) -> Request:
    answered = requests.move(tx, request, State.ANSWERED, answer=text)
    _conclude(tx, request, Kind.ANSWER, text)
    _leave(tx, request)
    return answered


def close(tx: Tx, request: Request, closing: Closing) -> Request:
    why = ": ".join(filter(None, (closing.reason, closing.detail)))
    closed = requests.move(
        tx, request, State.CLOSED, why, reason=closing.reason, detail=closing.detail
    )
    if request.state is State.SEEN:
        return closed  # never admitted, so the chat hears nothing
    if request.state is State.RUNNING:
        tx.ring(Topic.ATTEMPTS)
    if closing.reason is Reason.WITHDRAWN:
        _retire_draft(tx, request, wording.DRAFT_WITHDRAWN)
    else:
        _give_notice(tx, request, closing)
    _leave(tx, request)
    if request.place and not requests.front(tx, threads.id_of(request)):
        threads.forget_told_held(tx, request)
    return closed


def _leave(tx: Tx, request: Request) -> None:
    if request.state in (State.QUEUED, State.RUNNING):
        briefs.forget(tx, request)
        line.leave(tx, request)


def _give_notice(tx: Tx, request: Request, closing: Closing) -> None:
    """One notice per thread, however many of its requests close together."""
    thread_id, sentence = threads.id_of(request), wording.closed(closing)
    if thread_id in tx.notices:
        post_id, sentences = tx.notices[thread_id]
        sentences[sentence] += 1
        posts.update(tx, posts.get(tx, post_id), text=wording.notice(sentences))
        _retire_draft(tx, request, wording.DRAFT_SUPERSEDED)
    elif closing.reason is Reason.STOPPED or not _just_told(tx, request, sentence):
        post = _conclude(tx, request, Kind.NOTICE, sentence)
        tx.notices[thread_id] = (post.id, Counter([sentence]))


def _just_told(tx: Tx, request: Request, sentence: str) -> bool:
    """A long catch-up takes many commits. The same words, posted after the request, cover it."""
    if request.state is not State.ADMITTED or request.retries:
        return False
    latest = posts.latest(tx, threads.id_of(request))
    return (
        latest is not None
        and latest.kind is Kind.NOTICE
        and sentence in latest.text
        and request.made_at < tx.run.started_at <= latest.created_at
    )


def _conclude(tx: Tx, request: Request, kind: Kind, text: str) -> Outgoing:
    """A fresh draft becomes the last word. But an edit notifies nobody, and may be far above."""
    threads.mark_replied(tx, request)
    worked_long = request.attempt > 0 and tx.now - request.seen_at > LONG_WAIT
    draft = posts.draft_of(tx, request) if request.attempt else None
    if draft and not worked_long and posts.latest(tx, draft.thread_id) == draft:
        return posts.revise(tx, draft, kind, text)
    if draft:
        posts.revise(tx, draft, Kind.STUB, wording.DRAFT_SUPERSEDED)
    return posts.add(tx, request, kind, text, notify=worked_long and not request.scheduled)


def _retire_draft(tx: Tx, request: Request, text: str) -> None:
    if draft := posts.draft_of(tx, request):
        posts.revise(tx, draft, Kind.STUB, text)
