"""An agent's question: put to its thread, waited for, and then edited to show how it ended.

`answers` reads what people reply to it.
"""

import contextlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.tables import briefs, posts, questions, requests, threads
from connector.ledger.tables.chunks import Packed
from connector.ledger.tables.questions import Asked
from connector.pipeline.turns.files import safe_name
from connector.rules import asking
from connector.rules.ids import person_id
from connector.rules.message import File
from connector.rules.post import Kind
from connector.rules.question import Choice, Decision, Question, buttons
from connector.rules.request import Request

if TYPE_CHECKING:  # importing it would slow the start of `retry` and the other quick commands
    from connector.ledger.engine.async_ledger import AsyncLedger

_NOBODY_TO_ASK = Decision(False, why="There is nobody to ask here, so this is not allowed.")
_SILENCE = Decision(False, why="Nobody answered in time.")
_WITHDRAWN = Decision(False, why="The question was withdrawn.")


async def ask(
    ledger: "AsyncLedger",
    attempt: Request,
    question: Question,
    wait: float,
    waiting: Callable[[], AbstractContextManager[None]],
) -> Decision:
    """Get the thread's decision. `waiting()` is entered for as long as that takes a person."""
    with ledger.wakeup(Topic.ATTEMPTS) as wakeup:
        decision = None
        try:
            if decision := await ledger.write(_put, attempt, question):
                return decision
            with waiting(), contextlib.suppress(TimeoutError):
                async with ledger.clock.timeout(wait):
                    while decision is None:
                        await wakeup.wait()
                        decision = await ledger.read(_decision, attempt)
            decision = decision or await ledger.write(_time_out, attempt)
            return decision
        finally:
            if decision is None:
                await ledger.write(withdraw, attempt, asking.NO_LONGER_NEEDED)


def _put(tx: Tx, attempt: Request, question: Question) -> Decision | None:
    """Post the question, unless the decision is known already."""
    if not requests.still_running(tx, attempt):
        return _WITHDRAWN
    deciders = asking.deciders(attempt, tx.policy)
    if not (tx.policy.approvals and deciders):
        tx.log(attempt, "not asked", f"{question.title}\n{question.detail[:500]}".strip())
        return _NOBODY_TO_ASK
    if question.rule in (threads.get(tx, threads.id_of(attempt)).always_allowed or ()):
        _record(tx, attempt, question, Decision(True), "an earlier `always`")
        return Decision(True)
    withdraw(tx, attempt, asking.NO_LONGER_NEEDED)  # a turn has one open question at most
    text = asking.text(question, attached=_attach(tx, attempt, question))
    post = posts.add(tx, attempt, Kind.QUESTION, text, notify=attempt.sender in deciders)
    questions.add(tx, attempt, question, post)
    tx.log(attempt, "asked", question.title)
    return None


def _attach(tx: Tx, attempt: Request, question: Question) -> str | None:
    """Post a long file whole, if the chat can take it. Returns its name there."""
    policy, content = tx.policy, question.detail.encode(errors="replace")
    fits = policy.max_files > 0 and len(content) <= policy.max_attachment
    if not (asking.is_long(question) and attempt.chat in policy.carries_files and fits):
        return None
    file = File(safe_name(question.attach_as or ""), content)
    briefs.add_upload(tx, posts.add(tx, attempt, Kind.FILE, file.name), Packed(file, None))
    return file.name


def extras(tx: Tx, head: Request) -> tuple[tuple[str, ...], tuple[Choice, ...]]:
    """What goes with the open question's text: whom it pings besides the asker, and its buttons."""
    asked = questions.latest(tx, head)
    others = (each for each in asking.deciders(head, tx.policy) if each != head.sender)
    return (*others,), buttons(asked.question) if asked else ()


def unaskable(tx: Tx, attempt: Request) -> None:
    """Tell the agent at once that the chat refused its question."""
    if asked := _open_question(tx, attempt):
        questions.decide(tx, attempt, asked, _NOBODY_TO_ASK)
        tx.log(attempt, "unanswered", "the chat refused the question")
        tx.notify(Topic.HANDOFF)


def _decision(tx: Tx, attempt: Request) -> Decision | None:
    asked = questions.latest(tx, attempt)
    return asked.decision if asked and asked.attempt == attempt.attempt else _WITHDRAWN


def _time_out(tx: Tx, attempt: Request) -> Decision:
    if asked := _open_question(tx, attempt):
        outcome = asking.unanswered(tx.policy.approval_timeout)
        _close(tx, attempt, asked, _SILENCE, outcome)
        if attempt.chat not in tx.policy.edit_interval:
            posts.add(tx, attempt, Kind.REMARK, outcome)
        tx.log(attempt, "unanswered", _SILENCE.why)
    return _decision(tx, attempt) or _WITHDRAWN


def decide(tx: Tx, head: Request, asked: Asked, decision: Decision, sender: str, name: str) -> None:
    """Take a person's decision on the open question."""
    if decision.always and asked.question.rule:
        thread = threads.get(tx, threads.id_of(head))
        threads.update(
            tx, thread.id, always_allowed=[*(thread.always_allowed or ()), asked.question.rule]
        )
    _close(tx, head, asked, decision, asking.outcome(asked.question, decision, name or sender))
    _record(tx, head, asked.question, decision, person_id(head.chat, sender))


def withdraw(tx: Tx, attempt: Request, outcome: str) -> None:
    """Close the attempt's open question, if it has one, and show `outcome` under it."""
    if asked := _open_question(tx, attempt):
        _close(tx, attempt, asked, _WITHDRAWN, outcome)
        tx.log(attempt, "unanswered", _WITHDRAWN.why)


def note_restart(tx: Tx, attempt: Request) -> None:
    """Say under the attempt's question that a restart cut it off, even if it is withdrawn."""
    asked = questions.latest(tx, attempt)
    if asked and asked.attempt == attempt.attempt and asked.decision in (None, _WITHDRAWN):
        _close(tx, attempt, asked, _WITHDRAWN, asking.RESTARTED)


def _open_question(tx: Tx, attempt: Request) -> Asked | None:
    request = requests.still_running(tx, attempt)
    return questions.latest(tx, request) if request and request.asking else None


def _close(tx: Tx, head: Request, asked: Asked, decision: Decision, outcome: str) -> None:
    questions.decide(tx, head, asked, decision)
    post = posts.get(tx, asked.post_id)
    if post.due_at:  # replies that waited for it to be posted can be judged now
        tx.notify(Topic.HANDOFF)
    # The outbox edits one message. Of several, it is the last that says how to answer.
    last = post.messages and post.messages[-1:]
    whole = post.text if last == post.messages else asking.text(asked.question)
    if post.due_at or head.chat in tx.policy.edit_interval:
        post = posts.update(tx, post, rank=None, parts=None, blob=None, messages=last)
        posts.revise(tx, post, Kind.STUB, asking.with_outcome(whole, outcome))


def _record(tx: Tx, head: Request, question: Question, decision: Decision, by: str) -> None:
    """Add to the history who decided, and to the letter what was approved."""
    tx.log(head, "granted" if decision.granted else "denied", f"by {by}")
    if decision.granted:
        always = f"From now on also: {question.rule}" if decision.always else ""
        what = (question.title, question.detail, *decision.chosen, always)
        tx.log(head, "approved", "\n".join(filter(None, what)))
