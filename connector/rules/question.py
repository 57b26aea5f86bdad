"""What an agent may ask in a thread, and how a reply is read."""

import re
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Option:
    label: str
    description: str = ""


@dataclass(frozen=True, slots=True)
class Question:
    """A choice among `options`, or without any, a request for permission."""

    title: str  # plain text
    detail: str = ""  # shown to the letter: the command, the change
    options: tuple[Option, ...] = ()
    multiple: bool = False
    rule: str | None = None  # what "always" grants: every later question with the same rule


@dataclass(frozen=True, slots=True)
class Choice:
    """A button under a question."""

    label: str  # plain text. Cut it if the chat needs that
    value: str  # short, in ASCII, and unique in its post. It comes back as `Reaction.choice`


@dataclass(frozen=True, slots=True)
class Decision:
    granted: bool
    chosen: tuple[str, ...] = ()  # labels
    always: bool = False
    why: str = ""  # of a refusal, for the agent


def plain(text: str) -> str:
    """A short reply without what typing adds: case, stray spaces, a full stop, backticks."""
    return " ".join(text.casefold().split()).strip("`.! ")


def read_reply(question: Question, text: str) -> Decision | None:
    """The decision that `text` states, or None if it is about something else."""
    reply = plain(text)
    if chosen := _chosen(question, reply):
        return Decision(True, chosen)
    if reply in ("no", "n"):
        return Decision(False, why="The person who was asked said no.")
    if question.options:
        return None
    if reply in ("yes", "y", "always"):
        return Decision(True, always=reply == "always" and question.rule is not None)
    return None


def _chosen(question: Question, reply: str) -> tuple[str, ...]:
    labels = {str(number): option.label for number, option in enumerate(question.options, 1)}
    labels |= {plain(option.label): option.label for option in question.options}
    if reply in labels:
        return (labels[reply],)
    picks = re.split(r" ?, ?", reply)
    if question.multiple and all(pick in labels for pick in picks):
        return tuple(dict.fromkeys(labels[pick] for pick in picks))
    return ()
