"""A request, and every change of state that it may make."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from connector.rules.ids import PersonId, RequestId, RunId, ThreadId, person_id
from connector.rules.message import Address, Opaque
from connector.rules.units import iso

SCHEDULE = "schedule:"  # prefix of a scheduled prompt's sender; no person's id may start with it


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
    (State.QUEUED, State.ANSWERED): "steered into a turn",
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
    DECLINED = "declined"
    TIMED_OUT = "timed_out"
    STOPPED = "stopped"
    WITHDRAWN = "withdrawn"
    UNDELIVERABLE = "undeliverable"


@dataclass(frozen=True, slots=True)
class Closing:
    reason: Reason
    detail: str = ""


class Phase(StrEnum):
    """What the head of a thread's queue is doing. The requests behind it have no phase."""

    CATCHING_UP = "catching_up"  # its thread has unread messages, which may hold a stop
    BRIEFING = "briefing"  # its context and files are being fetched
    READY = "ready"  # for an agent that we start
    OFFERED = "offered"  # to an agent that pulls its work
    ISOLATED = "aside"  # until another interrupted request has had its try
    WORKING = "working"


# None is any request that is not the head: it waits behind that, or has ended.
PHASE_TRANSITIONS: dict[tuple[Phase | None, Phase | None], str] = {
    (None, Phase.CATCHING_UP): "from a backlog",
    **{(Phase.CATCHING_UP, new): "read" for new in (Phase.BRIEFING, Phase.READY, Phase.OFFERED)},
    (None, Phase.BRIEFING): "needs context or files",
    (None, Phase.READY): "needs neither",
    (None, Phase.OFFERED): "needs neither, and is pulled",
    (Phase.BRIEFING, Phase.READY): "fetched",
    (Phase.BRIEFING, Phase.OFFERED): "fetched, and is pulled",
    (Phase.READY, Phase.WORKING): "begin",
    (Phase.OFFERED, Phase.WORKING): "take",
    (Phase.READY, Phase.ISOLATED): "a last try runs alone",
    (Phase.ISOLATED, Phase.READY): "that try ended",
    (Phase.WORKING, Phase.READY): "resume, or held",
    **{
        (old, Phase.OFFERED): "agent changed"
        for old in (Phase.READY, Phase.WORKING, Phase.ISOLATED)
    },
    (Phase.OFFERED, Phase.READY): "agent changed",
    **{
        (old, Phase.CATCHING_UP): "restart"
        for old in (Phase.BRIEFING, Phase.READY, Phase.OFFERED, Phase.ISOLATED)
    },
    **{(old, None): "ended, or overtaken" for old in Phase},
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """The ledger's record of one mention."""

    id: RequestId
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
    mentions: list[str] | None = None  # the ids of the other people whom it mentions
    from_bot: bool = False
    implied: bool = False  # it mentioned nobody: a follow-up, or an answer to a question
    opens_thread: bool = False
    reply_to: str | None = None  # the id of the message that it points at
    edited_at: datetime | None = None  # of the edit that gave it its present words
    own_turn: bool = False  # it is never steered into another's

    # While only a pointer to its message is known.
    look_up_at: datetime | None = None  # the next try at reading the message
    look_ups: int = 0
    from_stranger: bool = False  # these are read last, so that a flood of them delays nobody

    thread_id: ThreadId | None = None  # set by admission
    owner: str | None = None  # to whom its thread was locked at that moment
    admitted_by: RunId | None = None
    deferred: bool = False  # admitted, and yet to be routed: it may answer a question on its way
    quotes_channel: bool = False  # its brief has the channel's last messages
    handed_over: list[str] | None = None  # a fingerprint of each file in its brief
    behind: bool = False  # its chat has later messages that we have yet to read
    fetching: bool = False  # its brief is being fetched, so a crash may be its doing
    fetches: int = 0  # tries at that which have failed
    phase: Phase | None = None
    rank: int = 0  # among the heads in the same phase, lower goes first
    due_at: datetime | None = None  # a head is not briefed or started before this
    deadline: datetime | None = None  # for the reply of an agent that has pulled it
    react_at: datetime | None = None  # when to show in chat that it waits or is worked on
    attempt: int = 0  # the fencing token: only the latest attempt may write
    deaths: int = 0  # attempts that ended uncleanly
    interrupted: bool = False
    asking: bool = False  # its turn waits for an answer to a question
    retries: int = 0
    run_id: RunId | None = None  # of the latest attempt
    worker: str | None = None  # None where the run itself runs the agent
    steered_into: RequestId | None = None  # the request in whose turn it is, or its files are
    steered: bool = False  # others were steered into its turn, or gave it their files
    unheard: bool = False  # it is in a turn whose model has yet to see its present words
    draft: str | None = None  # of its running turn, if no post shows that
    answer: str | None = None
    purged: bool = False  # retention has removed its words

    @property
    def person(self) -> PersonId:
        """The sender, as an allowlist names them."""
        return person_id(self.chat, self.sender)

    @property
    def writers(self) -> set[str]:
        """All who had a hand in its words. It has only the rights that all of them have."""
        return {self.sender, *(self.authors or ())}

    @property
    def address(self) -> Address:
        thread = None if self.scheduled else self.thread
        return Address(self.channel, thread, self.message_id, self.sender, self.ref or {})

    @property
    def scheduled(self) -> bool:
        return self.sender.startswith(SCHEDULE)

    @property
    def needs_brief(self) -> bool:
        return not self.opens_thread or any((self.attachments, self.reply_to, self.quotes_channel))

    @property
    def has_files(self) -> bool:
        return bool(self.attachments or self.handed_over)

    @property
    def wordless(self) -> bool:
        """Is it nothing but files? Some chats give a file's name as its text."""
        names = [each["name"] for each in self.attachments or ()]
        return bool(names) and self.text.strip() in ("", *names)

    def to_json(self) -> dict[str, Any]:
        """The request line, which commands print and agents are given."""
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
            "answered_with": self.steered_into if self.state is State.ANSWERED else None,
        }
