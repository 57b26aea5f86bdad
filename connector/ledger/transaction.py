"""One transaction, and what is to happen once it commits."""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import sqlalchemy as sa

from connector.ledger.prepared import Prepared
from connector.ledger.schema import runs
from connector.rules.policy import Policy, Run
from connector.rules.request import Request

T = TypeVar("T")
Query = Prepared | sa.Executable


class Topic(StrEnum):
    """What a commit may give someone to do. Whoever waits for it is woken, in any process."""

    LOCAL_MENTIONS = "mentions"
    LOOK_UPS = "look_ups"
    HANDOFF = "handoff"
    BRIEFING = "briefing"
    TURNS = "turns"
    ATTEMPTS = "attempts"  # a running one was closed from outside, or its question was answered
    OUTBOX = "outbox"
    SIGNALS = "signals"
    RELOAD = "reload"
    REPLIES = "replies"  # something for a waiting command to print


@dataclass(frozen=True, slots=True)
class Event:
    request: Request
    what: str
    detail: str


_LATEST_RUN = Prepared(
    sa.select(runs.c.id, runs.c.started_at, runs.c.policy).order_by(runs.c.id.desc()).limit(1)
)


@lru_cache(maxsize=1)
def _policy(stored: str) -> Policy:
    return Policy.from_json(json.loads(stored))


class Tx:
    def __init__(
        self, connection: sa.Connection, now: datetime, dispatch: Callable[["Tx", Request], None]
    ) -> None:
        self.connection = connection
        self.now = now
        self.topics: set[Topic] = set()
        self.events: list[Event] = []
        # By thread: the notice that this transaction wrote there, and the sentences in it.
        self.notices: dict[int, tuple[int, Counter[str]]] = {}
        self._dispatch = dispatch

    @cached_property
    def run(self) -> Run:
        """The latest one. Before the first, nobody is allowed."""
        for row in self.rows(_LATEST_RUN):
            return Run(row["id"], row["started_at"], _policy(row["policy"]))
        return Run(0, self.now, Policy())

    @property
    def policy(self) -> Policy:
        return self.run.policy

    def execute(
        self, statement: sa.Executable, /, **values: Any
    ) -> sa.CursorResult[*tuple[Any, ...]]:
        return self.connection.execute(statement, values)

    def rows(self, statement: Query, /, **values: Any) -> Sequence[Mapping[Any, Any]]:
        if isinstance(statement, Prepared):
            return statement.run(self.connection, values)
        return self.execute(statement, **values).mappings().all()

    def value(self, statement: Query, /, **values: Any) -> Any:
        """The first column of the first row, or None."""
        return next((x for row in self.rows(statement, **values) for x in row.values()), None)

    def all(self, kind: Callable[..., T], statement: Query, /, **values: Any) -> list[T]:
        return [kind(**row) for row in self.rows(statement, **values)]

    def first(self, kind: Callable[..., T], statement: Query, /, **values: Any) -> T | None:
        return next((kind(**row) for row in self.rows(statement, **values)), None)

    def ring(self, *topics: Topic) -> None:
        self.topics.update(topics)

    def note(self, request: Request, what: str, detail: str = "") -> None:
        """Add to the request's history, and to the log if the transaction commits."""
        self.events.append(Event(request, what, detail))

    def dispatch(self, request: Request) -> None:
        """Tell whoever runs turns that this request is ready from its `due_at`."""
        self.ring(Topic.TURNS)
        self._dispatch(self, request)
