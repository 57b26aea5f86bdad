"""What the bot says in its own voice. All of it is Markdown."""

import re
import string
from collections.abc import Mapping, Sequence
from datetime import datetime

from connector.rules import failures
from connector.rules.answer import Todo, checklist
from connector.rules.ids import RequestId
from connector.rules.outcome import HoldCause
from connector.rules.request import Closing, Reason

_OPERATOR = "whoever runs me"
_AGAIN = "Say `retry` if it is still wanted."

# A closing's detail is shown only where its sentence has a place for it.
_CLOSED = {
    Reason.NOT_ALLOWED: "I dropped this: I may not work for whoever wrote it.",
    Reason.FROM_BOT: "I take no requests from this bot.",
    Reason.CHANNEL_NOT_SERVED: "I dropped this: I do not work in this channel.",
    Reason.UNREADABLE: "I could not read this message.",
    Reason.BEFORE_THIS_RUN: f"I let this go: it is from before my restart. {_AGAIN}",
    Reason.TOO_OLD: f"I did not get to this within {{}}. {_AGAIN}",
    Reason.OVER_LIMIT: "This is over a limit: {}.",
    Reason.THREAD_LOCKED: "I cannot work on this in a 1on1 thread: {}. Please use a new thread.",
    Reason.INTERRUPTED: f"I was interrupted, and may have done part of this. {_AGAIN}",
    Reason.OVER_RESUME_LIMIT: f"I was interrupted, and resume only {{}} requests at once. {_AGAIN}",
    Reason.TOO_MANY_ATTEMPTS: "I was interrupted {} times at this, and have given up.",
    Reason.AGENT_FAILED: "I failed at this. Say `retry`, or ask whoever runs me why.",
    Reason.DECLINED: "{}",
    Reason.TIMED_OUT: "I ran out of time ({}), and may have done part of this.",
    Reason.STOPPED: "Stopped.",
    Reason.WITHDRAWN: "The request was withdrawn.",
    Reason.UNDELIVERABLE: "I have an answer, but the chat refused it. Whoever runs me can see it.",
}
# Their notice gives the request's number, by which the operator can look it up.
_FAILURES = (Reason.AGENT_FAILED, Reason.TIMED_OUT, Reason.TOO_MANY_ATTEMPTS, Reason.UNDELIVERABLE)
_SETTING = re.compile(r" \(`\w+\.\w+`\)")  # a detail ends so for `why`; a chat has no use for it

HELD_FOR = {
    HoldCause.LOGIN: "the agent's login has expired or is missing",
    HoldCause.USAGE_LIMIT: "the agent's usage limit is used up",
    HoldCause.DISK: "the disk of my machine is full",
    HoldCause.OUTAGE: "the agent's model cannot be reached",
}

FRESH_TRANSCRIPT = (
    "_I could not reopen our earlier conversation, so I started a new one from this thread._"
)
MOVED = (
    "_This thread has moved to another machine, so I started a new conversation from what is said "
    "here. Files from earlier work stayed behind._"
)
NO_BRANCH = "This thread has no branch of its own. All threads here work in the same folder."
EDITED_BY_ANOTHER = (
    "This message has been edited, and I cannot be sure that its words are still yours. "
    "Please ask again in a new message."
)
MENTION_ME = "Others have joined this thread, so please mention me when a message is for me."
WHOM = (
    "I cannot tell for sure whom you mean. Mention them properly, in a message that is no reply, "
    "or give their id."
)
EMPTY_ANSWER = "_I finished without saying anything._"
DRAFT_PAUSED = "_Paused. I will pick this up again._"
DRAFT_SUPERSEDED = "_My answer is below._"
DRAFT_GIVEN_UP = "_I did not finish this._"
POST_STUCK = "I have something to post here, but the chat keeps turning it away. I keep trying."
DRAFT_WITHDRAWN = f"_{_CLOSED[Reason.WITHDRAWN]}_"

_IN_TOOL = "_Working:_ "
_DRAFT_LENGTH = 3000
_OPENING_LENGTH = 1500
_WORD = f"{string.ascii_letters}{string.digits}_-+/="
_LONG_WORD = 16


def closed(closing: Closing, *, name_setting: bool = False) -> str:
    if closing.reason is Reason.AGENT_FAILED and (mendable := failures.mendable(closing.detail)):
        return f"I could not answer: {mendable}."
    detail = closing.detail if name_setting else _SETTING.sub("", closing.detail)
    return _CLOSED[closing.reason].format(detail)


def notice(closings: Mapping[RequestId, Closing]) -> str:
    """One notice for all of a thread's requests that close together."""
    alike: dict[str, list[RequestId]] = {}
    for request_id, closing in closings.items():
        alike.setdefault(closed(closing), []).append(request_id)
    paragraphs = []
    for sentence, (first, *others) in alike.items():
        if others:
            sentence += f" This goes for {1 + len(others)} requests here."
        if closings[first].reason in _FAILURES:
            sentence += f" (Request {first}{' and later ones' if others else ''})"
        paragraphs.append(sentence)
    return "\n\n".join(paragraphs)


def about(project: str | None, model: str | None, *, follow_ups: bool) -> str:
    """How `help` begins. `model` is Markdown."""
    setting = [project and f"on {code(project)}", model and f"with {model}"]
    work = f"I work here {', '.join(filter(None, setting))}. " if any(setting) else ""
    alone = " while you are alone with me in a thread, nor" if follow_ups else ""
    return (
        f"{work}Mention me with a question or a task, and I answer in the thread. You need no "
        f"mention{alone} to answer my questions, or to say `stop` or `status` while I work.\n\n"
    )


def whom_to_ask(admins: Sequence[str]) -> str:
    who = either(admins) if admins else _OPERATOR
    return f"I do not work for you here yet. Ask {who} to let you in."


def only_an_admin(admins: Sequence[str]) -> str:
    return f"Only {either(admins) if admins else _OPERATOR} can change who may ask me."


def held(cause: HoldCause, resets_at: datetime | None) -> str:
    until = f" It resets at {resets_at:%H:%M UTC on %Y-%m-%d}." if resets_at else ""
    return f"This has to wait: {HELD_FOR[cause]}.{until} I will carry on by myself once I can."


def draft(text: str, tool: str | None, todos: Sequence[Todo] = ()) -> str:
    """The end of a growing answer, and a line that shows it to be unfinished."""
    cut = max(0, len(text) - _DRAFT_LENGTH)
    shown = text[cut:]
    # Part of a secret would get past the blanking, so neither end shows part of a long word.
    if len(shown) - len(whole_words := shown.rstrip(_WORD)) > _LONG_WORD:
        shown = whole_words
    if cut:
        shown = ("…\n```\n" if text.count("```", 0, cut) % 2 else "…") + shown.lstrip(_WORD)
    if text.count("```") % 2:
        shown += "\n```"
    doing = f"{_IN_TOOL}{code(tool[:200])}" if tool else "_Working…_"
    listed = "\n".join(f"- {escaped(line)}" for line in checklist(todos))
    return "\n\n".join(filter(None, (shown.strip(), listed, doing)))


def read_draft(markdown: str) -> tuple[str, str | None]:
    """Take a draft apart again, into what it says and the tool that its last line names."""
    text, _, doing = markdown.rpartition("\n\n")
    return text, doing.removeprefix(_IN_TOOL) if doing.startswith(_IN_TOOL) else None


def opening(answer: str) -> str:
    """The start of an answer whose whole follows as a file."""
    start = answer[:_OPENING_LENGTH]
    start = start.rpartition("\n")[0] or start
    if start.count("```") % 2:
        start += "\n```"
    return f"{start.rstrip()}\n\n_This answer is long, so the whole of it follows as a file._"


def either(names: Sequence[str]) -> str:
    *others, last = [*map(escaped, names)] or ["an approver"]
    return f"{', '.join(others)} or {last}" if others else last


def without_last_word(text: str) -> str:
    return text.rstrip(_WORD)


def code(text: str) -> str:
    ticks = _backticks(text, at_least=1)
    pad = " " if "`" in text else ""
    return f"{ticks}{pad}{' '.join(text.splitlines())}{pad}{ticks}"


def code_block(text: str, language: str = "") -> str:
    fence = _backticks(text, at_least=3)
    return f"{fence}{language}\n{text}\n{fence}"


def escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]~])", r"\\\1", " ".join(text.split()))


def _backticks(text: str, at_least: int) -> str:
    """More of them than `text` has in a row, so that it cannot break out."""
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])
