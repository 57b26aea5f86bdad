"""The ways in which an attempt can end."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


@dataclass(frozen=True, slots=True)
class Transcript:
    """Only the agent that made it looks inside."""

    id: str
    mark: str | None = None  # whatever proves that it holds our last finished turn


@dataclass(frozen=True, slots=True)
class Usage:
    """Of one attempt alone, never a running total."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0  # US dollars

    def __add__(self, more: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + more.input_tokens,
            self.output_tokens + more.output_tokens,
            self.cost + more.cost,
        )


@dataclass(frozen=True, slots=True)
class Context:
    """How full the model's context is, in tokens."""

    used: int
    size: int


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    transcript: Transcript | None = None
    usage: Usage | None = None
    context: Context | None = None


@dataclass(frozen=True, slots=True)
class Failure:
    detail: str  # for the log and `why`, never the chat; holds no secret
    usage: Usage | None = None
    notice: str = ""  # Markdown that tells the thread why, where no agent is to blame


@dataclass(frozen=True, slots=True)
class TimedOut:
    usage: Usage | None = None


class Limit(StrEnum):
    OUTPUT = "output"
    COST = "cost"
    MEMORY = "memory"


@dataclass(frozen=True, slots=True)
class OverLimit:
    limit: Limit
    usage: Usage | None = None
    allowed: int = 0  # bytes, for `Limit.MEMORY`, which each host sets for itself


@dataclass(frozen=True, slots=True)
class Interruption:
    """The agent died of a signal that we did not send."""

    detail: str
    usage: Usage | None = None


class HoldCause(StrEnum):
    LOGIN = "login"
    USAGE_LIMIT = "usage_limit"
    OUTAGE = "outage"
    DISK = "disk"


@dataclass(frozen=True, slots=True)
class Held:
    """The agent cannot work just now, through no fault of the request."""

    cause: HoldCause
    resets_at: datetime | None = None
    usage: Usage | None = None


@dataclass(frozen=True, slots=True)
class TranscriptLost:
    """The transcript to resume is missing, broken, too large or stale. No work was done."""

    why: str
    usage: Usage | None = None
    routine: bool = False  # this agent never reopens one, so the thread need not be told


Outcome = Answer | Failure | TimedOut | OverLimit | Interruption | Held | TranscriptLost
