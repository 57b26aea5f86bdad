"""A post that we owe a thread: its states, and what to do next so that it appears exactly once."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, StrEnum, auto

from connector.rules.ids import PostId, RequestId, ThreadId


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
# A stub in doubt is looked for once more, so that a question or draft stored later is reworded too.
SECOND_LOOK = timedelta(seconds=30)

# While the chat takes other calls, a post may fail for so long before it is parked or given up.
PARK_AFTER = timedelta(minutes=1)
GIVE_UP_AFTER = timedelta(hours=1)

MOST_PARTS = 10  # a longer answer goes as its opening and a file, where the chat takes files
WHOLE_ANSWER = "whole answer.md"  # that file's name. No agent's file has a space in its own


class PostState(StrEnum):
    UNSENT = "unsent"  # the chat does not have it, or lacks its later parts
    IN_DOUBT = "in_doubt"  # the chat may have it
    OUTDATED = "outdated"  # the chat has it, with earlier words
    SENT = "sent"
    ABANDONED = "abandoned"  # the chat refused it, or it is no longer to be shown


POST_TRANSITIONS: dict[tuple[PostState, PostState], str] = {
    (PostState.UNSENT, PostState.SENT): "send",
    (PostState.UNSENT, PostState.IN_DOUBT): "no reply, or a restart",
    (PostState.UNSENT, PostState.OUTDATED): "new words while sending",
    (PostState.UNSENT, PostState.ABANDONED): "give up",
    (PostState.IN_DOUBT, PostState.SENT): "look, then send if absent",
    (PostState.IN_DOUBT, PostState.UNSENT): "edit refused, or parts are left",
    (PostState.IN_DOUBT, PostState.OUTDATED): "new words while looking",
    (PostState.IN_DOUBT, PostState.ABANDONED): "give up",
    (PostState.OUTDATED, PostState.SENT): "edit",
    (PostState.OUTDATED, PostState.UNSENT): "edit refused, or parts are left",
    (PostState.OUTDATED, PostState.ABANDONED): "give up",
    (PostState.SENT, PostState.OUTDATED): "new words",
    (PostState.ABANDONED, PostState.SENT): "dropped while sending",
    (PostState.ABANDONED, PostState.UNSENT): "new words",
    (PostState.ABANDONED, PostState.IN_DOUBT): "new words",
    (PostState.ABANDONED, PostState.OUTDATED): "new words",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Outgoing:
    """A row of the outbox. A long one goes out as several chat messages, its parts."""

    id: PostId
    request_id: RequestId
    thread_id: ThreadId
    chat: str
    sender: str  # of the request
    kind: Kind
    key: str  # the idempotency key
    text: str
    created_at: datetime
    due_at: datetime | None  # the next try; None once there is nothing left to try
    rank: int | None = None  # lower goes first; only a thread's first unsent post has one
    notify: bool = False
    revision: int = 0  # rises whenever the text is replaced
    parts: list[str] | None = None  # fixed before the first of several goes out
    delivered: int = 0  # how many parts of this revision the chat has
    messages: list[str] | None = None  # their ids in the chat
    unsure: bool = False  # the next part may be in the chat already
    tries: int = 0
    error: str | None = None
    failing_since: datetime | None = None  # while the chat was taking other calls
    parked: bool = False  # it may take so long that the thread's later posts go past it
    edit_in_doubt: bool = False  # an edit may yet land, over whatever the message says by then
    blob: str | None = None  # in place of `parts`, where those are too many to keep in the row
    made_at: datetime | None = None  # when it was posted: by the chat's clock, where it has told us

    @property
    def state(self) -> PostState:
        if self.due_at is None:
            return PostState.SENT if self.delivered and not self.error else PostState.ABANDONED
        if self.messages and not self.delivered:
            return PostState.OUTDATED
        return PostState.IN_DOUBT if self.unsure else PostState.UNSENT


class Step(Enum):
    LOOK = auto()  # ask the chat whether it has the part
    SEND = auto()
    EDIT = auto()
    DONE = auto()
    GIVE_UP = auto()


def next_step(
    post: Outgoing, part: int, last: Step | None, *, in_chat: bool, forbidden: bool
) -> Step:
    """What to do with one part, after the step `last`.

    `in_chat` says that we know its message's id, and `forbidden` that its asker has left the
    allowlist. An answer whose first part is out is completed all the same.
    """
    in_doubt = post.state is PostState.IN_DOUBT and part == post.delivered
    revised = post.revision > 0 and part == 0
    if last is Step.SEND:
        # A chat that knows the key returns the earlier message, which has the earlier words.
        return Step.EDIT if revised and in_doubt else Step.DONE
    if last is Step.EDIT or (in_chat and not revised):
        return Step.DONE
    if in_doubt and last is None:
        return Step.LOOK
    if (forbidden and part == 0) or (post.kind is Kind.STUB and not in_chat):
        return Step.GIVE_UP
    return Step.EDIT if in_chat else Step.SEND


class Fault(Enum):
    REFUSAL = auto()  # it would fail again
    OUTAGE = auto()  # the whole chat is away, or limits our rate
    TROUBLE = auto()  # this call failed, though the chat can be read
    SINGLED_OUT = auto()  # the same, and the chat has taken other posts since it began


class Remedy(Enum):
    WAIT = auto()  # and then try the same again
    PARK = auto()  # the same, but let the thread's later posts go past it
    TRY_NEW_WORDS = auto()  # what was refused is not what the post says now
    SEND_ANEW = auto()  # the draft cannot be edited, so its last words become a new message
    GIVE_UP = auto()


def after_failure(post: Outgoing, tried_revision: int, fault: Fault, now: datetime) -> Remedy:
    """What to do after a call to the chat failed."""
    # A draft can be in the chat although we never learnt its id, if the chat's reply was lost.
    draft_in_doubt = post.state is PostState.IN_DOUBT and post.revision > 0 and not post.delivered
    has_draft = post.state is PostState.OUTDATED or draft_in_doubt
    replaces_draft = has_draft and post.kind not in PROGRESS
    if replaces_draft and post.edit_in_doubt:
        return Remedy.SEND_ANEW
    if fault is Fault.REFUSAL:
        if post.revision != tried_revision:
            return Remedy.TRY_NEW_WORDS
        return Remedy.SEND_ANEW if replaces_draft else Remedy.GIVE_UP
    failing_for = now - (post.failing_since or now)
    if fault is Fault.SINGLED_OUT and failing_for >= GIVE_UP_AFTER:
        return Remedy.GIVE_UP
    if fault is not Fault.OUTAGE and failing_for >= PARK_AFTER and not post.parked:
        return Remedy.PARK
    return Remedy.WAIT
