"""The verdict, from what people said and what they can now read in the chat. No I/O."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

LOST = "lost"
TWICE = "answered twice"
UNREQUESTED = "unrequested posts"
HALF_WRITTEN = "half-written drafts"
NO_CAUSE = "notices without a cause"
UNASKED_TURNS = "unrequested turns"
TWO_AGENTS = "two agents in a thread"
LEFT = "processes left"
CRASHES = "crashes of its own"
VIOLATIONS = (
    LOST,
    TWICE,
    UNREQUESTED,
    HALF_WRITTEN,
    NO_CAUSE,
    UNASKED_TURNS,
    TWO_AGENTS,
    LEFT,
    CRASHES,
)

GAVE_UP = "killed at every attempt"
FAILED = "the agent was told to fail"

_LINE = re.compile(r"(job\d+) line (\d+) of (\d+)")
_DRAFT = re.compile("Working…|Paused")
_STUB = re.compile("My answer is below|I did not finish this")
_OPENING = "the whole of it follows as a file"
_NOTICES = {
    FAILED: "I failed at this. Say `?retry`?, or ask whoever runs me why.",
    GAVE_UP: r"I was interrupted \d+ times at this, and have given up.",
}


@dataclass(frozen=True)
class Mention:
    job: str
    kind: str  # what the agent is told to do
    chat: str
    thread: str
    message_id: str
    admitted: bool  # addressed to the bot, by someone who is allowed


@dataclass
class Verdict:
    answers: int = 0
    notices: Counter = field(default_factory=Counter)  # by cause
    violations: defaultdict = field(default_factory=lambda: defaultdict(list))  # each has a line

    @property
    def is_clean(self):
        return not any(self.violations.values())


def judge(mentions, posts, battered=frozenset()):
    """`posts` has each chat's. `battered` are the jobs whose every attempt the run has hit."""
    asked, shown = defaultdict(list), defaultdict(list)
    for mention in mentions:
        if mention.admitted:
            asked[mention.chat, mention.thread].append(mention)
    for chat, its_posts in posts.items():
        for post in its_posts:
            shown[chat, post.thread].append(post)
    verdict = Verdict()
    for place in asked | shown:
        thread = _Thread(verdict, "{} thread {}".format(*place), asked[place])
        for post in shown[place]:
            thread.read(post)
        thread.match_notices(thread.match_answers(), battered)
    return verdict


class _Thread:
    def __init__(self, verdict, name, asked):
        self._verdict = verdict
        self._name = name
        self._asked = asked
        self._lines = {mention.job: [] for mention in asked}  # (which, of how many)
        self._notices = Counter()
        self._stubs = 0

    def _violation(self, kind, what):
        self._verdict.violations[kind].append(f"{self._name}: {what}")

    def read(self, post):
        lines, notices = _lines_in(post), _notices_in(post.text)
        quoted = f"{post.message_id} says {post.text[:80]!r}"
        if _DRAFT.search(post.text):
            self._violation(HALF_WRITTEN, quoted)
        elif lines and all(job in self._lines for job, _, _ in lines):
            for job, number, total in lines:
                self._lines[job].append((int(number), int(total)))
        elif notices:
            self._notices += notices
        elif _STUB.search(post.text) and self._stubs < len(self._asked):
            self._stubs += 1
        else:
            self._violation(UNREQUESTED, quoted)

    def match_answers(self):
        """Returns the mentions that have none."""
        for job, lines in self._lines.items():
            if not lines:
                continue
            _, total = lines[0]
            if len(set(lines)) < len(lines):
                self._violation(TWICE, job)
            elif [number for number, _ in lines if number] != [*range(1, total + 1)]:
                self._violation(LOST, f"part of the answer to {job} is missing or out of order")
            else:
                self._verdict.answers += 1
        return [mention for mention in self._asked if not self._lines[mention.job]]

    def match_notices(self, unanswered, battered):
        """A notice names no request, so each goes to a mention that the run gave cause for it."""
        owed = {
            mention.job: [FAILED] * (mention.kind == "failing")
            + [GAVE_UP] * (mention.job in battered)
            for mention in unanswered
        }
        without = []
        for job, causes in sorted(owed.items(), key=lambda each: len(each[1])):
            if cause := next(filter(self._notices.get, causes), None):
                self._notices[cause] -= 1
                self._verdict.notices[cause] += 1
            else:
                without.append(job)
        for cause in self._notices.elements():
            if without:
                self._violation(NO_CAUSE, f"{without.pop()} was not {cause!r}")
            else:
                self._violation(UNREQUESTED, f"one notice too many: {cause!r}")
        for job in without:
            self._violation(LOST, job)


def _lines_in(post):
    """An answer of too many parts comes as a file. Its opening counts as line 0, so only once."""
    lines = _LINE.findall(post.file.decode() if post.file else post.text)
    return [(job, 0, total) for job, _, total in lines[:1]] if _OPENING in post.text else lines


def _notices_in(text):
    found = Counter()
    for cause, sentence in _NOTICES.items():
        for count in re.findall(rf"{sentence}(?: This goes for (\d+) requests here)?", text):
            found[cause] += int(count or 1)
    return found


def judge_turns(verdict, mentions, started, beside):
    """`started` has the job of each agent that ran, and `beside` the pairs that ran together."""
    place = {each.job: (each.chat, each.thread) for each in mentions if each.admitted}
    verdict.violations[UNASKED_TURNS] += [job for job in started if job not in place]
    verdict.violations[TWO_AGENTS] += [
        f"{job} started beside {other}"
        for job, other in beside
        if job in place and place[job] == place.get(other)
    ]
