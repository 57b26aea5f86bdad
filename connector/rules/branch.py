"""A thread's branch: its name, the size of its change, and the words of its pull request."""

import itertools
import re
import textwrap
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from connector.rules.wording import code, escaped

_LONGEST_SLUG = 40
_LONGEST_TITLE = 72
_LONGEST_QUOTE = 4000
_MOST_COMMITS = 50
_FILLER = frozenset({"a", "an", "the", "please", "can", "could", "would", "you", "hi", "hey"})


@dataclass(frozen=True, slots=True)
class Change:
    """All that a thread has changed since it started, committed or not."""

    branch: str
    files: int = 0
    added: int = 0  # lines
    removed: int = 0

    def summary(self) -> str:
        size = f"{counted(self.files, 'file')} changed, +{self.added} \N{MINUS SIGN}{self.removed}"
        return f"{code(self.branch)} · {size}"


@dataclass(frozen=True, slots=True)
class FileChange:
    name: str
    added: int = 0
    removed: int = 0

    def summary(self) -> str:
        return f"+{self.added} \N{MINUS SIGN}{self.removed}" if self.added or self.removed else ""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def branch_name(asked: str, thread_id: int, taken: Collection[str]) -> str:
    """Name a branch for the first words of a request, as in `connector/fix-login-page-7`."""
    sentence = re.sub(r"\S+://\S+|['\N{RIGHT SINGLE QUOTATION MARK}]", "", _first_sentence(asked))
    letters = unicodedata.normalize("NFKD", sentence.casefold())
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    words = [word for word in re.findall("[a-z0-9]+", plain) if word not in _FILLER]
    slug = next(iter(textwrap.wrap(" ".join(words), _LONGEST_SLUG)), "thread").replace(" ", "-")
    # git cannot have both a branch and a folder of branches by one name.
    name = f"connector{'-' if 'connector' in taken else '/'}{slug}-{thread_id}"
    names = itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2)))
    return next(each for each in names if each not in taken)


def author(name: str, chat: str, sender: str, email: str) -> tuple[str, str]:
    """A name and an address that git takes. Without `email`, the address can be nobody's."""
    printable = "".join(letter if letter.isprintable() else " " for letter in name)
    name = " ".join(re.sub("[<>]", " ", printable).split())[:100].strip(".,:;\"'\\ ")
    mailbox = re.sub("[^A-Za-z0-9_-]+", ".", sender).strip(".") or "someone"
    return name or mailbox, email or f"{mailbox}@{chat}.invalid"


@dataclass(frozen=True, slots=True)
class Story:
    """What a thread has said about its work."""

    asker: str  # the name of whoever made the first request
    request: str
    url: str
    answer: str  # the latest


def title(story: Story, subjects: Sequence[str]) -> str:
    """A pull request's title: its only commit's subject, or else how the request began."""
    asked = _first_sentence(story.request) if len(subjects) > 1 else ""
    first, *rest = textwrap.wrap(asked or subjects[0], _LONGEST_TITLE) or ["Changes"]
    return first[0].upper() + first[1:] + ("…" if rest else "")


def description(story: Story, subjects: Sequence[str], opener: str, *, quotes: bool) -> str:
    """A pull request's description. Without `quotes`, it has no word that was said in chat."""
    credit = f"Asked for by {escaped(story.asker)}"
    if quotes and re.fullmatch(r"https?://[^\s<>]+", story.url):
        credit += f" in [this thread]({quote(story.url, safe=':/?#&=%@+')})"
    if opener != story.asker:
        credit += f", and proposed by {escaped(opener)}"
    paragraphs = [f"{credit}."]
    if quotes and story.request:
        paragraphs.append(textwrap.indent(_cut(story.request), "> ", lambda _: True))
    commits = [f"- {escaped(subject[:200])}" for subject in subjects[:_MOST_COMMITS]]
    if more := len(subjects) - len(commits):
        commits.append(f"- and {more:,} more")
    paragraphs.append("\n".join(commits))
    if quotes and story.answer:  # last, since a cut may leave a code block open
        paragraphs.append(_cut(story.answer))
    return "\n\n".join(paragraphs)


def quiet_line(change: Change) -> str:
    return f"_{change.summary()}_"


def without_quiet_line(answer: str) -> str:
    return re.sub(r"\n\n_`[^\n]+` · [^\n]+_\Z", "", answer)


def with_last_line(answer: str, line: str) -> str:
    """Add a line to an answer, outside any code block that the answer left open."""
    is_open = len(re.findall(r"^ {0,3}```", answer, re.MULTILINE)) % 2
    return "\n".join([answer.rstrip(), *["```"] * is_open, "", line]).lstrip("\n")


def _first_sentence(text: str) -> str:
    return re.split(r"[.!?]\s|\n", text.strip()[:1000], maxsplit=1)[0].rstrip(".")


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…"
