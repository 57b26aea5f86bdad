"""What we tell an ACP agent besides the request. The protocol has no place for any of it."""

import re

AFTER_REFUSAL = (
    "Permission for that was refused. {why} Do not try it again or work around it. "
    "Go on without it if you can, and then answer, saying what you could not do."
)
AFTER_WORDS = (
    "Permission for that was refused, and the person who was asked said this instead. Do as they "
    "say, and then answer.\n{words}"
)
PLAN_APPROVED = "Your plan is approved, and you may make changes now. Carry it out."
REVISE_PLAN = "Your plan is not approved yet. Revise it. The person who was asked said:\n{words}"

_PLANNING = (
    "This thread is read-only until a plan is approved: look around, and change nothing. To "
    "propose changes, end your reply with the plan in Markdown, under the heading `# Plan`."
)
_PLANNING_OVER = "This thread is no longer read-only."
_PLAN_HEADING = re.compile(r"^#{1,3} Plan\b", re.IGNORECASE | re.MULTILINE)


def first(request: str, instructions: str, *, planning: bool, planned_before: bool) -> str:
    """A turn's first prompt. Each repeats the instructions, since compaction drops them."""
    standing = instructions and f"The operator's standing instructions:\n{instructions}"
    plan = _PLANNING if planning else _PLANNING_OVER if planned_before else ""
    return "\n\n".join(filter(None, [standing, plan, request]))


def holds_plan(answer: str) -> bool:
    return _PLAN_HEADING.search(answer) is not None
