"""One transaction, and what is to happen once it commits."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Any, Protocol, TypeVar

import sqlalchemy as sa

from connector.ledger.schema import runs
from connector.rules.ids import PostId, RequestId, RunId, ThreadId
from connector.rules.policy import Policy, Run
from connector.rules.request import Closing, Request
from connector.rules.thread import Thread

T = TypeVar("T")
Query = sa.Select[*tuple[Any, ...]] | sa.CompoundSelect[*tuple[Any, ...]]


class Topic(StrEnum):
    """What a commit may give someone to do. Whoever waits for it is woken, in any process."""

    LOCAL_MENTIONS = "mentions"
    LOOK_UPS = "look_ups"
    HANDOFF = "handoff"
    CATCH_UP = "catch_up"
    BRIEFING = "briefing"
    TURNS = "turns"
    ATTEMPTS = "attempts"  # a running one was closed from outside, or its question was answered
    OUTBOX = "outbox"
    REACTIONS = "signals"
    ORDERS = "reload"
    REPLIES = "replies"  # something for a waiting command to print


@dataclass(frozen=True, slots=True)
class Event:
    """One step in a request's history."""

    request: Request
    what: str
    detail: str


@dataclass(frozen=True, slots=True)
class WorkerStatus:
    name: str
    host: str
    running: int
    concurrency: int
    seen_at: datetime  # its latest heartbeat, by the database's clock


class Dispatcher(Protocol):
    """Carries ready requests to whoever runs turns: the run itself, or workers."""

    def dispatch(self, tx: "Tx", request: Request) -> None:
        """Pass on that the request is ready from its `due_at`, in the same transaction."""

    def workers(self, tx: "Tx") -> list[WorkerStatus] | None:
        """Those that take jobs now. None where the run needs no workers."""

    def is_current(self, tx: "Tx") -> bool:
        """Are the dispatcher's own tables as this release wants them?"""

    def upgrade(self, tx: "Tx") -> None:
        """Take one step towards that. Each must commit before the next."""


class Tx:
    def __init__(self, connection: sa.Connection, now: datetime, dispatcher: Dispatcher) -> None:
        self.connection = connection
        self.now = now
        self.dispatcher = dispatcher
        self.topics: set[Topic] = set()
        self.events: list[Event] = []
        # An identity map: the rows read or written so far, as they are now. Writers go one at a
        # time, so nobody else can change them, and no step need read one twice.
        self.requests: dict[RequestId, Request] = {}
        self.threads: dict[ThreadId, Thread] = {}
        self.new_threads: set[ThreadId] = set()
        self.new_notices: dict[ThreadId, tuple[PostId, dict[RequestId, Closing]]] = {}

    @cached_property
    def run(self) -> Run:
        """The latest run. Before the first, nobody is allowed."""
        if row := self.execute(sa.select(runs).order_by(runs.c.id.desc()).limit(1)).first():
            return Run(row.id, row.started_at, Policy.from_json(json.loads(row.policy)))
        return Run(RunId(0), self.now, Policy())

    @property
    def policy(self) -> Policy:
        return self.run.policy

    def execute(
        self, statement: sa.Executable, /, **values: Any
    ) -> sa.CursorResult[*tuple[Any, ...]]:
        return self.connection.execute(statement, values)

    def all(self, kind: Callable[..., T], query: Query, /, **values: Any) -> list[T]:
        """Build a `kind` from each row, whose columns are its keyword arguments."""
        keys = query.selected_columns.keys()
        return [kind(**dict(zip(keys, row, strict=True))) for row in self.execute(query, **values)]

    def first(self, kind: Callable[..., T], query: Query, /, **values: Any) -> T | None:
        return next(iter(self.all(kind, query, **values)), None)

    def notify(self, *topics: Topic) -> None:
        """Wake whoever waits for these, once the transaction has committed."""
        self.topics.update(topics)

    def log(self, request: Request, what: str, detail: str = "") -> None:
        """Add to the request's history, and to the log if the transaction commits."""
        self.events.append(Event(request, what, detail))
