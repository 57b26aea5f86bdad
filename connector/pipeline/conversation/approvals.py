"""An agent's question in its thread, and the reply to it."""

import contextlib
from typing import TYPE_CHECKING

from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.tables import posts, questions, requests, threads
from connector.pipeline.turns import queue
from connector.rules import wording
from connector.rules.command import read_command
from connector.rules.ids import person_id
from connector.rules.post import Kind
from connector.rules.question import Decision, Question, read_reply
from connector.rules.request import Request, State
from connector.rules.thread import Thread
from connector.rules.units import duration

if TYPE_CHECKING:  # importing it would slow the start of `retry` and the other quick commands
    from connector.ledger.engine.async_ledger import AsyncLedger

_NOBODY_TO_ASK = Decision(False, why="There is nobody to ask here, so this is not allowed.")
_SILENCE = Decision(False, why="Nobody answered in time.")
_WITHDRAWN = Decision(False, why="The question was withdrawn.")


async def ask(ledger: "AsyncLedger", attempt: Request, question: Question, wait: float) -> Decision:
    with ledger.wakeup(Topic.ATTEMPTS) as wakeup:
        decision = None
        try:
            decision = await ledger.write(_put, attempt, question)
            with contextlib.suppress(TimeoutError):
                async with ledger.clock.timeout(wait):
                    while decision is None:
                        await wakeup.wait()
                        decision = await ledger.read(_decision, attempt)
            decision = decision or await ledger.write(_lapse, attempt, _SILENCE)
            return decision
        finally:
            if decision is None:
                await ledger.write(_lapse, attempt, _WITHDRAWN)


def _put(tx: Tx, attempt: Request, question: Question) -> Decision | None:
    """Post the question, unless the decision is known already."""
    if not requests.still_running(tx, attempt):
        return _WITHDRAWN
    if not tx.policy.approvals or attempt.scheduled:
        return _NOBODY_TO_ASK
    if question.rule in (threads.get(tx, threads.id_of(attempt)).grants or ()):
        return Decision(True)
    text = wording.question(question, duration(tx.policy.approval_timeout))
    post = posts.add(
        tx, attempt, Kind.QUESTION, text, notify=_may_answer(tx, attempt, attempt.sender)
    )
    questions.add(tx, attempt, question, post)
    tx.log(attempt, "asked", question.title)
    return None


def _decision(tx: Tx, attempt: Request) -> Decision | None:
    asked = questions.latest(tx, attempt)
    return asked.decision if asked and asked.attempt == attempt.attempt else _WITHDRAWN


def _lapse(tx: Tx, attempt: Request, default: Decision) -> Decision:
    asked = questions.latest(tx, attempt)
    if asked is None or not requests.still_running(tx, attempt):
        return _WITHDRAWN
    if asked.decision is None:
        questions.decide(tx, asked, default)
        posts.add(tx, attempt, Kind.REMARK, f"{default.why} That counts as a no.")
        tx.log(attempt, "unanswered", default.why)
    return asked.decision or default


def is_awaited(tx: Tx, thread: Thread, sender: str, text: str) -> bool:
    """Do these words, which mention nobody, answer the thread's question?"""
    head = requests.head(tx, thread.id)
    asked = head and questions.latest(tx, head)
    if not (head and asked) or asked.decision:
        return False
    return _may_answer(tx, head, sender) and read_reply(asked.question, text) is not None


def take_reply(tx: Tx, reply: Request, head: Request) -> bool:
    """Take the request as the reply to the head's question. Returns False if it is none."""
    asked = questions.latest(tx, head)
    decision = asked and read_reply(asked.question, reply.text)
    if not (asked and decision):
        return False
    is_open = head.state is State.RUNNING and asked.attempt == head.attempt and not asked.decision
    is_open = is_open and asked.posted_at is not None and asked.posted_at <= reply.made_at
    may_answer = _may_answer(tx, head, reply.sender)
    if not (is_open and may_answer) and read_command(reply.text):
        return False  # an option may be named "Stop", but only an open question can claim the word
    if not may_answer:
        said = "This question is not yours to answer, so nothing changed."
    elif not is_open:
        said = "That question is no longer open, so nothing changed."
    else:
        questions.decide(tx, asked, decision)
        if decision.always and asked.question.rule:
            thread = threads.get(tx, threads.id_of(head))
            threads.update(tx, thread.id, grants=[*(thread.grants or ()), asked.question.rule])
        tx.log(head, "granted" if decision.granted else "denied", f"by {reply.person}")
        said = "Going ahead." if decision.granted else "Understood: no."
    queue.answer(tx, reply.id, said)
    return True


def _may_answer(tx: Tx, asking: Request, sender: str) -> bool:
    if approvers := tx.policy.approvers:
        return person_id(asking.chat, sender) in approvers
    return sender == asking.sender
