"""The questions that agents have asked in their threads, and the decisions on them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.schema import posts, questions
from connector.ledger.tables import requests
from connector.rules.ids import PostId
from connector.rules.message import Address, Reaction
from connector.rules.post import Outgoing
from connector.rules.question import Decision, Option, Question
from connector.rules.request import Phase, Request

c = questions.c

_MOST_REACTIONS = 50
_WITH_POST = sa.select(questions, posts.c.made_at, posts.c.due_at, posts.c.messages).join(
    posts, posts.c.id == c.post_id
)


@dataclass(frozen=True, slots=True)
class Asked:
    id: int
    attempt: int
    question: Question
    decision: Decision | None
    post_id: PostId
    posted_at: datetime | None  # by the chat's clock; None until we know that the thread can see it
    posting: bool  # its post is still in the outbox
    messages: Sequence[str]  # the chat's ids for that post


def add(tx: Tx, request: Request, question: Question, post: Outgoing) -> None:
    values = {"request_id": request.id, "attempt": request.attempt, "post_id": post.id}
    tx.execute(sa.insert(questions), **values, question=asdict(question))
    requests.update(tx, request.id, asking=True)


def latest(tx: Tx, request: Request) -> Asked | None:
    newest_first = _WITH_POST.where(c.request_id == request.id).order_by(c.id.desc())
    row = tx.execute(newest_first.limit(1)).first()
    return _asked(row) if row else None


def of(tx: Tx, request: Request) -> list[Asked]:
    """All of the request's questions, oldest first."""
    return [*map(_asked, tx.execute(_WITH_POST.where(c.request_id == request.id).order_by(c.id)))]


def _asked(row: Any) -> Asked:
    options = tuple(Option(**option) for option in row.question["options"])
    question = Question(**row.question | {"options": options})
    decision = row.decision and Decision(**row.decision | {"chosen": (*row.decision["chosen"],)})
    posting, messages = row.due_at is not None, row.messages or ()
    return Asked(
        row.id, row.attempt, question, decision, row.post_id, row.made_at, posting, messages
    )


def open_in(tx: Tx, chat: str) -> list[tuple[Address, str]]:
    """Each open question that the chat shows: where it is, and its message's id."""
    shown = ((request, asked) for request, asked in _open(tx, chat) if asked.messages)
    return [(request.address, asked.messages[-1]) for request, asked in shown]


def on_its_way(tx: Tx, chat: str) -> bool:
    """Whether an open question's post is still in the outbox."""
    return any(asked.posting for _, asked in _open(tx, chat))


def _open(tx: Tx, chat: str) -> list[tuple[Request, Asked]]:
    return [
        (request, asked)
        for request in requests.in_phase(tx, Phase.WORKING)
        if request.asking and request.chat == chat
        if (asked := latest(tx, request))
    ]


def decide(tx: Tx, request: Request, asked: Asked, decision: Decision) -> None:
    tx.execute(sa.update(questions).where(c.id == asked.id), decision=asdict(decision))
    requests.update(tx, request.id, asking=False)
    tx.notify(Topic.ATTEMPTS)


def keep_reaction(tx: Tx, asked: Asked, reaction: Reaction) -> None:
    """Keep a reaction that may be on the question, until its message's id is known."""
    kept = tx.execute(sa.select(c.reactions).where(c.id == asked.id)).scalar() or []
    kept.append(asdict(reaction) | {"made_at": reaction.made_at.isoformat()})
    tx.execute(sa.update(questions).where(c.id == asked.id), reactions=kept[:_MOST_REACTIONS])


def release_reactions(tx: Tx, post: Outgoing) -> list[Reaction]:
    """Take out those that were kept for this question's post."""
    its_question = c.request_id == post.request_id, c.post_id == post.id
    kept = tx.execute(sa.select(c.reactions).where(*its_question)).scalar() or []
    if kept:
        tx.execute(sa.update(questions).where(*its_question), reactions=None)
    return [Reaction(**r | {"made_at": datetime.fromisoformat(r["made_at"])}) for r in kept]
