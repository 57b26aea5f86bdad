"""The verdict, from what people said and what they can now read in the chat. No I/O."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

LOST = "lost"
TWICE = "answered twice"
UNREQUESTED = "unrequested posts"
HALF_WRITTEN = "half-written drafts"
STANDING = "questions left standing"
ASKED_TWICE = "questions asked twice"
UNAPPROVED = "approvals that nobody gave"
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
    STANDING,
    ASKED_TWICE,
    UNAPPROVED,
    NO_CAUSE,
    UNASKED_TURNS,
    TWO_AGENTS,
    LEFT,
    CRASHES,
)

GAVE_UP = "killed at every attempt"
FAILED = "the agent was told to fail"

DRAFT = re.compile("Working[…:]|Paused")
OPEN_QUESTION = re.compile("Reply `?yes`? or `?no")

_QUESTION = re.compile(r"Run this command\?.*deploy (job\d+)", re.DOTALL)
_WORDS_PASSED_ON = "whose words I have passed on"
_TO_A_LATE_REPLY = re.compile("That question is no longer open|nothing here to say yes or no to")
_MENTION_ME = "please mention me when a message is for me"
NO_JOB = "none"  # what an agent reports when all that it is asked is "yes"
_LINE = re.compile(r"(job\d+) line (\d+) of (\d+)")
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
    at: float = 0.0


@dataclass(frozen=True)
class Reply:
    """An allowed person's yes or no to a question."""

    chat: str
    thread: str
    approves: bool
    is_reaction: bool = False


@dataclass(frozen=True)
class Causes:
    """What only the ledger knows of why a job may end in a notice."""

    battered: Collection[str] = ()  # the run hit their every attempt
    steered_into: Mapping[str, str] = field(default_factory=dict)  # they share that job's notice


@dataclass
class Verdict:
    answers: int = 0
    shared: int = 0  # of those, the ones that cover an earlier mention too
    taken_as_replies: int = 0  # mentions that refused a question, whose turn then ended otherwise
    questions: list = field(default_factory=list)  # the job of each that is shown
    notices: Counter = field(default_factory=Counter)  # by cause
    violations: defaultdict = field(default_factory=lambda: defaultdict(list))  # each has a line

    @property
    def is_clean(self):
        return not any(self.violations.values())


def judge(mentions, posts, causes=Causes(), replies=()):
    """`posts` has each chat's."""
    asked, shown = defaultdict(list), defaultdict(list)
    for mention in mentions:
        if mention.admitted:
            asked[mention.chat, mention.thread].append(mention)
    for chat, its_posts in posts.items():
        for post in its_posts:
            shown[chat, post.thread].append(post)
    verdict = Verdict()
    in_words = Counter((each.chat, each.thread) for each in replies if not each.is_reaction)
    for place in asked | shown:
        thread = _Thread(verdict, "{} thread {}".format(*place), asked[place], in_words[place])
        for post in shown[place]:
            thread.read(post)
        thread.match_notices(thread.match_answers(), causes)
    return verdict


class _Thread:
    def __init__(self, verdict, name, asked, replies):
        self._verdict = verdict
        self._name = name
        self._asked = asked
        self._lines = {mention.job: [] for mention in asked}  # (which, of how many)
        self._notices = Counter()
        self._stubs = 0
        self._replies = replies  # each may draw one post, if its question was over when it came
        self._words_passed_on = 0
        self._told_to_mention = False

    def _violation(self, kind, what):
        self._verdict.violations[kind].append(f"{self._name}: {what}")

    def read(self, post):
        lines, notices = _lines_in(post), _notices_in(post.text)
        quoted = f"{post.message_id} says {post.text[:80]!r}"
        if DRAFT.search(post.text):
            self._violation(HALF_WRITTEN, quoted)
        elif (question := _QUESTION.search(post.text)) and question[1] in self._lines:
            self._verdict.questions.append(question[1])
            self._words_passed_on += _WORDS_PASSED_ON in post.text
            if OPEN_QUESTION.search(post.text) or post.buttons:
                self._violation(STANDING, quoted)
        elif lines and all(job in self._lines for job, _, _ in lines):
            self._verdict.shared += len({job for job, _, _ in lines}) - 1
            for job, number, total in lines:
                self._lines[job].append((int(number), int(total)))
        elif notices:
            self._notices += notices
        elif _STUB.search(post.text) and self._stubs < len(self._asked) + self._replies:
            self._stubs += 1
        elif _TO_A_LATE_REPLY.search(post.text) and self._replies:
            self._replies -= 1
        elif _MENTION_ME in post.text and self._replies and not self._told_to_mention:
            self._told_to_mention = True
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

    def match_notices(self, unanswered, causes):
        """A notice names no request, so each goes to a mention that the run gave cause for it."""
        owed = {
            mention.job: [FAILED] * (mention.kind == "failing")
            + [GAVE_UP] * (mention.job in causes.battered)
            for mention in unanswered
            if mention.job not in causes.steered_into
        }
        given = {}
        for job, its_causes in sorted(owed.items(), key=lambda each: len(each[1])):
            if cause := next(filter(self._notices.get, its_causes), None):
                self._notices[cause] -= 1
                given[job] = cause
        if NO_JOB in causes.battered and (to_replies := min(self._replies, self._notices[GAVE_UP])):
            self._notices[GAVE_UP] -= to_replies
            given[NO_JOB] = GAVE_UP
        without = []
        for job in (mention.job for mention in unanswered):
            if cause := given.get(causes.steered_into.get(job, job)):
                self._verdict.notices[cause] += 1
            elif self._words_passed_on:
                self._words_passed_on -= 1
                self._verdict.taken_as_replies += 1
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


def judge_turns(verdict, mentions, started, beside, replies=()):
    """`started` has the job of each agent that ran, and `beside` the pairs that ran together."""
    place = {each.job: (each.chat, each.thread) for each in mentions if each.admitted}
    late_replies = {NO_JOB} if replies else set()
    unasked = [job for job in started if job not in place and job not in late_replies]
    verdict.violations[UNASKED_TURNS] += unasked
    verdict.violations[TWO_AGENTS] += [
        f"{job} started beside {other}"
        for job, other in beside
        if job in place and place[job] == place.get(other)
    ]


def judge_questions(verdict, mentions, replies, asked, approved):
    """`asked` has an agent's job for each question that it put, and `approved` for each yes."""
    verdict.violations[ASKED_TWICE] += Counter(verdict.questions) - Counter(asked)
    place = {each.job: (each.chat, each.thread) for each in mentions}
    given = Counter((each.chat, each.thread) for each in replies if each.approves)
    taken = Counter(place[job] for job in approved)
    verdict.violations[UNAPPROVED] += ["{} thread {}".format(*each) for each in taken - given]
