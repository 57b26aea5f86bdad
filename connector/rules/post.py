"""A post that we owe a thread."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum


class Kind(StrEnum):
    ANSWER = "answer"
    NOTICE = "notice"
    REMARK = "remark"  # anything else that the thread should know
    QUESTION = "question"
    FILE = "file"
    DRAFT = "draft"  # the growing answer; it is edited into the answer, the notice or a stub
    STUB = "stub"  # a draft's last words: worth an edit, never a new message


PROGRESS = (Kind.DRAFT, Kind.STUB)  # these give way to all others, and hold none up

# A chat may store a post a moment after we gave up on it. We look for it no sooner than this.
SETTLING = timedelta(seconds=2)


@dataclass(frozen=True, slots=True, kw_only=True)
class Outgoing:
    id: int
    request_id: int
    thread_id: int
    chat: str
    sender: str  # of the request
    kind: Kind
    key: str
    text: str
    created_at: datetime
    due_at: datetime | None  # None once it is posted or refused
    rank: int | None = None  # only for the first one due in its thread
    notify: bool = False
    revision: int = 0  # rises whenever the text is replaced
    parts: list[str] | None = None  # fixed before the first of several goes out
    delivered: int = 0  # how many parts of this revision the chat has
    messages: list[str] | None = None  # their ids in the chat
    unsure: bool = False  # the next part may be in the chat already
    tries: int = 0
    error: str | None = None
    made_at: datetime | None = None  # when it was posted: by the chat's clock, where it has told us
