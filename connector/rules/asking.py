"""Who may answer an agent's question, and how the question reads in the thread, in Markdown."""

from collections.abc import Sequence
from datetime import timedelta

from connector.rules.ids import person_id
from connector.rules.policy import Policy
from connector.rules.question import Decision, Question
from connector.rules.request import Request
from connector.rules.units import duration, size
from connector.rules.wording import code, code_block, either, escaped, without_last_word

NO_LONGER_NEEDED = "No longer needed."
STOPPED = "Stopped before anyone answered."
RESTARTED = "I was restarted before this was answered. If I still need to, I will ask again."
TOO_LATE = "That question is no longer open, so nothing changed."

_MOST_LINES, _MOST_CHARACTERS = 20, 1500  # of a file's content
_LONGEST_DESCRIPTION = 200


def deciders(asking: Request, policy: Policy) -> list[str]:
    """The chat's ids of those who may answer the questions of this request's turn."""
    if asking.scheduled:  # it has no thread yet in which to answer
        return []
    if not policy.approvers:
        return [] if asking.from_bot else [asking.sender]
    prefix = person_id(asking.chat, "")
    approvers = filter(policy.is_approver, policy.approvers)
    here = (each.removeprefix(prefix) for each in approvers if each.startswith(prefix))
    return sorted(each for each in here if policy.allows(asking.chat, asking.channel, each))


def is_long(question: Question) -> bool:
    """Is it about a file, with more of that than a thread should have to scroll past?"""
    detail = question.detail
    too_much = len(detail) > _MOST_CHARACTERS or len(detail.splitlines()) > _MOST_LINES
    return question.attach_as is not None and too_much


def text(question: Question, *, attached: str | None = None) -> str:
    """The question's post. `attached` names the file that holds its whole detail."""
    heading = f"**{escaped(question.title)}**"
    if question.description:
        heading += f" {escaped(_shortened(question.description, _LONGEST_DESCRIPTION))}"
    paragraphs = [heading]
    if attached:
        whole, start = question.detail, _shortened(question.detail, _MOST_CHARACTERS)
        paragraphs += [
            code_block("\n".join([*start.splitlines()[:_MOST_LINES], "…"])),
            f"_Cut here. All {size(len(whole.encode(errors='replace')))} of it is in_ "
            f"{code(attached)} _above._",
        ]
    elif question.is_plan:
        paragraphs.append(question.detail)
    elif question.detail:
        paragraphs.append(code_block(question.detail))
    if question.options:
        said = (": ".join(filter(None, (o.label, o.description))) for o in question.options)
        paragraphs.append("\n".join(f"{n}. {escaped(each)}" for n, each in enumerate(said, 1)))
    return "\n\n".join([*paragraphs, _how_to_answer(question)])


def _how_to_answer(question: Question) -> str:
    if question.options:
        how = "the numbers, with commas" if question.multiple else "a number"
        return f"Reply with {how}, or in your own words."
    how = "Reply `yes` or `no`, or say what to do instead."
    if question.rule:
        scope = escaped(question.scope) or code(question.rule)
        how += f" `always` allows {scope} for the rest of this thread."
    return how


def with_outcome(posted: str, outcome: str) -> str:
    """Put the outcome in place of a question's last paragraph, which says how to answer."""
    question, _, _ = posted.rpartition("\n\n")
    return f"{question}\n\n{outcome}"


def outcome(question: Question, decision: Decision, name: str) -> str:
    who = escaped(name)
    if decision.chosen:
        return f"✅ {who} answered: {escaped(_shortened(', '.join(decision.chosen), 200))}"
    if decision.always and question.rule:
        scope = escaped(question.scope) or code(question.rule)
        return f"✅ Approved by {who}, who allows {scope} for the rest of this thread."
    if decision.words:
        return f"❌ Refused by {who}, whose words I have passed on."
    return f"✅ Approved by {who}." if decision.granted else f"❌ Refused by {who}."


def unanswered(wait: timedelta) -> str:
    return f"❌ Nobody answered within {duration(wait)}, which counts as a no."


def not_yours(names: Sequence[str]) -> str:
    return f"Only {either(names)} can answer that question, so nothing changed."


def _shortened(words: str, most: int) -> str:
    # Part of a secret would get past the blanking, so no word is cut in two.
    return words if len(words) <= most else f"{without_last_word(words[:most])}…"
