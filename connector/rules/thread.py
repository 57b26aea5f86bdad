"""What we remember of a thread, and what follows from it."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from connector.rules.ids import ThreadId
from connector.rules.outcome import Transcript
from connector.rules.request import Request

RALLY_PAUSE = timedelta(minutes=10)


@dataclass(frozen=True, slots=True, kw_only=True)
class Thread:
    id: ThreadId
    chat: str
    channel: str
    key: str  # the chat's name for it
    opened_at: datetime  # when its first request was made
    asked_at: datetime  # when we took in its latest one
    speaker: str | None = None  # the only person who has spoken in it; None once there are more
    owner: str | None = None  # the sender to whom `1on1` has locked it
    always_allowed: list[str] | None = None  # rules that were answered with "always"
    options: dict[str, str] | None = None  # for an agent that `TakesOptions`
    models: dict[str, list[str]] | None = None  # what its agent last offered, by kind of agent
    told_to_mention: bool = False  # it has been told that follow-ups are over
    told_held: bool = False  # it has been told that the agent cannot work just now

    turns: int = 0  # attempts begun since it was opened or made `new`
    transcript_id: str | None = None
    transcript_mark: str | None = None
    transcript_agent: str | None = None
    host: str | None = None  # where its transcript and worktree are
    seen_until: datetime | None = None  # the transcript has what was said up to here
    stopped_at: datetime | None = None  # when the latest `stop` was said
    new_at: datetime | None = None  # nothing said before `new` is quoted again
    context_used: int | None = None  # tokens in the transcript, after the latest turn
    context_size: int | None = None  # tokens that it may hold

    # With worktrees: its branch, and its whole change as of its latest turn or command.
    branch: str | None = None
    pull_request: str | None = None  # the address of the one that `pr` gave
    files_changed: int = 0
    lines_added: int = 0
    lines_removed: int = 0

    replied: bool = False  # we have spoken since the latest request
    rally: int = 0

    def stop_covers(self, request: Request, now: datetime) -> bool:
        """Was it made before the latest `stop`? One dated in the future is a clock's mistake."""
        if self.stopped_at is None or request.retries:
            return False
        return request.made_at < self.stopped_at < now + timedelta(minutes=1)

    def predates_reset(self, request: Request) -> bool:
        """Was the request made before the thread's latest `new`?"""
        return self.new_at is not None and request.made_at < self.new_at


@dataclass(frozen=True, slots=True)
class Continuity:
    """Whether a turn resumes the thread's transcript, and why."""

    transcript: Transcript | None
    why: str
    lost: bool = False  # the thread should hear that the agent's memory starts afresh


def continuity(thread: Thread, agent: str) -> Continuity:
    if thread.turns == 0:
        return Continuity(None, "the thread's first turn")
    if thread.transcript_id is None:
        return Continuity(
            None, "no earlier turn saved a transcript", lost=thread.seen_until is not None
        )
    if thread.transcript_agent != agent:
        return Continuity(None, f"it belongs to the {thread.transcript_agent} agent", lost=True)
    transcript = Transcript(thread.transcript_id, thread.transcript_mark)
    return Continuity(transcript, "the agent remembers the thread's earlier turns")


def rally_after_request(thread: Thread, now: datetime) -> int:
    """How often in a row a reply of ours has drawn a new request, with no pause.

    A bot that passes for a person can answer each of our posts for ever. This is how that shows.
    """
    if now - thread.asked_at >= RALLY_PAUSE:
        return 0
    return thread.rally + thread.replied
