"""A request, and every change of state that it may make."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from connector.rules.message import Opaque
from connector.rules.units import iso

ATTACHED = "attached"  # the agent that we do not start, and the worker of a request that it took
SCHEDULE = "schedule:"  # starts the sender of a scheduled prompt, and no chat's id for a person


class State(StrEnum):
    SEEN = "seen"
    ADMITTED = "admitted"
    QUEUED = "queued"
    RUNNING = "running"
    ANSWERED = "answered"
    CLOSED = "closed"


UNFINISHED = (State.SEEN, State.ADMITTED, State.QUEUED, State.RUNNING)

TRANSITIONS: dict[tuple[State, State], str] = {
    (State.SEEN, State.ADMITTED): "admission",
    (State.ADMITTED, State.QUEUED): "handoff",
    (State.ADMITTED, State.ANSWERED): "chat command",
    (State.QUEUED, State.RUNNING): "turn",
    (State.RUNNING, State.ANSWERED): "answer",
    (State.RUNNING, State.QUEUED): "resume, or held",
    (State.ANSWERED, State.CLOSED): "not posted",
    (State.CLOSED, State.ADMITTED): "retry",
    (State.CLOSED, State.ANSWERED): "retry of undeliverable",
    **{(state, State.CLOSED): "a reason" for state in UNFINISHED},
}


class Reason(StrEnum):
    NOT_ALLOWED = "not_allowed"
    FROM_BOT = "from_bot"
    CHANNEL_NOT_SERVED = "channel_not_served"
    UNREADABLE = "unreadable"
    BEFORE_THIS_RUN = "before_this_run"
    TOO_OLD = "too_old"
    OVER_LIMIT = "over_limit"
    THREAD_LOCKED = "thread_locked"
    INTERRUPTED = "interrupted"
    OVER_RESUME_LIMIT = "over_resume_limit"
    TOO_MANY_ATTEMPTS = "too_many_attempts"
    AGENT_FAILED = "agent_failed"
    TIMED_OUT = "timed_out"
    STOPPED = "stopped"
    WITHDRAWN = "withdrawn"
    UNDELIVERABLE = "undeliverable"


@dataclass(frozen=True, slots=True)
class Closing:
    reason: Reason
    detail: str = ""


class Place(StrEnum):
    """Where the one request at the front of a thread stands. Those behind it have no place."""

    BRIEFING = "briefing"  # its context and files are being fetched
    READY = "ready"  # for an agent that we start
    OFFERED = "offered"  # to the attached agent
    ASIDE = "aside"  # until another interrupted request has had its try
    WORKING = "working"


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    id: int
    chat: str
    channel: str
    thread: str
    message_id: str
    sender: str
    made_at: datetime
    seen_at: datetime
    changed_at: datetime
    age_from: datetime  # `made_at`, moved on by a retry and by time held for the agent
    state: State = State.SEEN
    reason: Reason | None = None
    detail: str = ""

    sender_name: str = ""
    text: str = ""
    url: str = ""
    ref: Opaque | None = None
    attachments: list[dict[str, Any]] | None = None
    subject: str | None = None
    authors: list[str] | None = None
    from_bot: bool = False
    implied: bool = False  # it mentioned nobody: a follow-up, or an answer to a question
    opens_thread: bool = False

    thread_id: int | None = None  # set by admission
    owner: str | None = None  # to whom its thread was locked at that moment
    admitted_by: int | None = None  # a run's id
    place: Place | None = None
    rank: int = 0  # lower goes first
    due_at: datetime | None = None  # the next try; once taken by the attached agent, its deadline
    signal_at: datetime | None = None  # when to show in chat that it waits or is worked on
    look_ups: int = 0
    attempt: int = 0
    deaths: int = 0  # attempts that ended uncleanly
    interrupted: bool = False
    retries: int = 0
    run_id: int | None = None  # of the latest attempt
    worker: str | None = None  # None where the run itself runs the agent
    answer: str | None = None
    purged: bool = False  # retention has removed its words

    @property
    def person(self) -> str:
        """The sender, as an allowlist names them."""
        return f"{self.chat}:{self.sender}"

    @property
    def scheduled(self) -> bool:
        return self.sender.startswith(SCHEDULE)

    @property
    def needs_brief(self) -> bool:
        return not self.opens_thread or bool(self.attachments)

    def line(self) -> dict[str, Any]:
        return {
            "type": "request",
            "id": self.id,
            "chat": self.chat,
            "channel": self.channel,
            "thread": self.thread,
            "message_id": self.message_id,
            "url": self.url,
            "sender": self.sender,
            "sender_name": self.sender_name,
            "text": self.text,
            "made_at": iso(self.made_at),
            "state": self.state,
            "reason": self.reason,
            "attempt": self.attempt,
        }
