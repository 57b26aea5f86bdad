"""What a running request's turn is doing just now."""

from dataclasses import dataclass
from datetime import timedelta

from connector.ledger.engine.transaction import Tx
from connector.ledger.schema import spend
from connector.ledger.tables import accounts, posts, questions, requests
from connector.rules import asking, wording
from connector.rules.outcome import Usage
from connector.rules.question import Question
from connector.rules.request import Request


@dataclass(frozen=True, slots=True)
class Progress:
    elapsed: timedelta  # in this attempt
    used: Usage  # in all of its attempts
    text: str  # Markdown: the end of the answer so far, and the to-do list
    tool: str | None  # Markdown
    question: Question | None  # the open one
    deciders: list[str]  # the names of those who may answer it


def of(tx: Tx, request: Request) -> Progress:
    post = posts.draft_of(tx, request)
    text, tool = wording.read_draft(request.draft or (post.text if post else ""))
    asked = questions.latest(tx, request) if request.asking else None
    deciders = asking.deciders(request, tx.policy) if asked else []
    return Progress(
        elapsed=max(tx.now - request.changed_at, timedelta()),  # a worker's clock may be ahead
        used=accounts.total(tx, spend.c.request_id == request.id),
        text=text,
        tool=tool,
        question=asked.question if asked else None,
        deciders=requests.names(tx, request.chat, deciders),
    )
