"""The questions that agents have asked in their threads, and the decisions on them."""

from dataclasses import asdict, dataclass
from datetime import datetime

import sqlalchemy as sa

from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.schema import posts, questions
from connector.ledger.tables import posts as outbox
from connector.ledger.tables import requests
from connector.rules.ids import PostId
from connector.rules.message import Address
from connector.rules.post import Outgoing
from connector.rules.question import Decision, Option, Question
from connector.rules.request import Request, State


@dataclass(frozen=True, slots=True)
class Asked:
    id: int
    attempt: int
    question: Question
    decision: Decision | None
    post_id: PostId
    posted_at: datetime | None  # by the chat's clock; None until the thread can see it


def add(tx: Tx, request: Request, question: Question, post: Outgoing) -> None:
    values = {"request_id": request.id, "attempt": request.attempt, "post_id": post.id}
    tx.execute(sa.insert(questions), **values, question=asdict(question))


def latest(tx: Tx, request: Request) -> Asked | None:
    row = tx.execute(
        sa.select(questions, posts.c.made_at)
        .join(posts, posts.c.id == questions.c.post_id)
        .where(questions.c.request_id == request.id)
        .order_by(questions.c.id.desc())
        .limit(1)
    ).first()
    if row is None:
        return None
    options = tuple(Option(**option) for option in row.question["options"])
    question = Question(**row.question | {"options": options})
    decision = row.decision and Decision(**row.decision | {"chosen": (*row.decision["chosen"],)})
    return Asked(row.id, row.attempt, question, decision, row.post_id, row.made_at)


def open_in(tx: Tx, chat: str) -> list[tuple[Address, str]]:
    """Each open question that the chat shows: where it is, and its message's id."""
    found = []
    for request in requests.in_state(tx, State.RUNNING):
        asked = latest(tx, request) if request.chat == chat else None
        if asked and asked.attempt == request.attempt and not asked.decision:
            messages = outbox.get(tx, asked.post_id).messages or []
            found += [(request.address, message_id) for message_id in messages[-1:]]
    return found


def decide(tx: Tx, asked: Asked, decision: Decision) -> None:
    tx.execute(sa.update(questions).where(questions.c.id == asked.id), decision=asdict(decision))
    tx.notify(Topic.ATTEMPTS)
