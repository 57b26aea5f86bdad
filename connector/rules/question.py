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
    rule: str | None = None  # what "always" allows: every later question with the same rule
    scope: str = ""  # that rule in plain words, such as "edits to the project's files"
    description: str = ""  # plain text: the model's own account of what it wants
    # Give this if `detail` is a file's content or a change to it. A long one is then cut, and
    # attached whole under this name. Any other detail is always shown whole.
    attach_as: str | None = None
    is_plan: bool = False  # `detail` is Markdown, and a yes ends the thread's planning

    @classmethod
    def about_plan(cls, plan: str) -> "Question":
        return cls("Go ahead with this plan?", plan, is_plan=True)


@dataclass(frozen=True, slots=True)
class Choice:
    """A button under a question."""

    label: str  # plain text. Cut it if the chat needs that
    value: str  # short, in ASCII, and unique in its post. It comes back as `Reaction.choice`


@dataclass(frozen=True, slots=True)
class Decision:
    granted: bool
    chosen: tuple[str, ...] = ()  # labels, or else the person's own words
    always: bool = False
    why: str = ""  # of a refusal, for the agent. It includes `words`
    words: str = ""  # what the person said beyond a plain no. The model must get to read them


REFUSED = Decision(False, why="The person who was asked said no.")

_YES = (
    *("yes", "y", "yeah", "yep", "yup", "ok", "okay", "k", "sure", "fine", "alright", "all right"),
    *("go", "go ahead", "go on", "go for it", "carry on", "continue", "proceed", "of course"),
    *("do it", "please do", "run it", "approve", "approved", "allow", "allow it", "confirmed"),
    *("lgtm", "looks good", "sounds good", "that's fine", "sure thing", "absolutely"),
    *("always", "👍", "✅", "👌", "+1"),
)
_NO = ("no", "n", "nope", "nah", "don't", "deny", "denied", "👎", "❌", "-1")
_COURTESY = ("please", "pls", "thanks", "thank you", "thx")
_EMOJI_NAMES = {
    "+1": "👍",
    "thumbsup": "👍",
    "white_check_mark": "✅",
    "ok_hand": "👌",
    "-1": "👎",
    "thumbsdown": "👎",
    "x": "❌",
}
_LONGEST_PLAIN_REPLY = 100
_SKIN_TONE = re.compile("[\U0001f3fb-\U0001f3ff\ufe0f]|:skin-tone-[2-6]:")
# Not the question mark, since "ok?" is no yes. Nor the tilde, which strikes a word out.
_PUNCTUATION = re.compile(r"[.,!:;…。、\N{FULLWIDTH COMMA}\N{FULLWIDTH EXCLAMATION MARK}`*_]")


def plain(text: str) -> str:
    """A short reply without what typing adds: case, stray spaces, a full stop, backticks."""
    return " ".join(text.casefold().split()).strip("`.! ")


def read_reply(question: Question, text: str) -> Decision:
    """The decision that a reply makes. Words that are no plain answer go to the agent."""
    if decision := read_plain_reply(question, text):
        return decision
    if question.options:
        return Decision(True, (text.strip(),))
    why = f"The person who was asked did not allow it, and said this instead:\n{text}"
    return Decision(False, why=why, words=text)


def read_plain_reply(question: Question, text: str) -> Decision | None:
    """The decision, if `text` is nothing but a yes, a no or some of the options."""
    if chosen := _chosen(question, plain(text)):
        return Decision(True, chosen)
    if len(text) > _LONGEST_PLAIN_REPLY:
        return None
    words = _words(text)
    if _is_only(_NO, words):
        return REFUSED
    if _is_only(_YES, words) and not question.options:
        return Decision(True, always="always" in words and question.rule is not None)
    return None


def read_reaction(question: Question, emoji: str, choice: str | None) -> Decision | None:
    """The decision that an emoji or a button makes, if any."""
    if choice is None:
        choice = {"👍": "yes", "✅": "yes", "👎": "no", "❌": "no"}.get(_SKIN_TONE.sub("", emoji))
    decisions = {"no": REFUSED}
    for number, option in enumerate(question.options, 1):
        decisions[str(number)] = Decision(True, (option.label,))
    if not question.options:
        decisions["yes"] = Decision(True)
        decisions["always"] = Decision(True, always=question.rule is not None)
    return decisions.get(choice or "")


def buttons(question: Question) -> tuple[Choice, ...]:
    if question.multiple:  # one press could give only one of them
        return ()
    if question.options:
        return tuple(Choice(each.label, str(n)) for n, each in enumerate(question.options, 1))
    always = [Choice("Always", "always")] if question.rule else []
    return (Choice("Yes", "yes"), *always, Choice("No", "no"))


def _words(text: str) -> str:
    """The words and emoji alone, in lower case, each followed by one space."""
    text = _SKIN_TONE.sub("", text.casefold()).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    for name, emoji in _EMOJI_NAMES.items():
        text = text.replace(f":{name}:", emoji).replace(emoji, f" {emoji} ")
    return "".join(f"{word} " for word in _PUNCTUATION.sub(" ", text).split())


def _is_only(phrases: tuple[str, ...], words: str) -> bool:
    """Do the words hold some of these phrases, and otherwise only courtesies?"""
    longest_first = sorted((*phrases, *_COURTESY), key=len, reverse=True)
    found = re.findall("|".join(f"{re.escape(phrase)} " for phrase in longest_first), words)
    return "".join(found) == words and any(each.strip() in phrases for each in found)


def _chosen(question: Question, reply: str) -> tuple[str, ...]:
    labels = {str(number): option.label for number, option in enumerate(question.options, 1)}
    labels |= {plain(option.label): option.label for option in question.options}
    if reply in labels:
        return (labels[reply],)
    picks = re.split(r" ?, ?", reply)
    if question.multiple and all(pick in labels for pick in picks):
        return tuple(dict.fromkeys(labels[pick] for pick in picks))
    return ()
