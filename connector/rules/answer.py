"""Which of an agent's words make up its answer, and the to-do list that its draft shows."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_LONGEST_LEAD_IN = 199  # characters
_SECOND_BLOCK = re.compile(r"\n\s*(\n|[-*+>#|]|\d+[.)])|```")
_MOST_TODOS, _LONGEST_TODO = 15, 120


@dataclass(slots=True)
class Passage:
    """What the model said in one go."""

    text: str
    before_tool: bool = False  # it called a tool straight afterwards


def without_lead_ins(passages: Sequence[Passage]) -> str:
    """Join the passages, without the likes of "Let me read the file.", unless that is all."""
    said = [each for each in passages if each.text.strip()]
    kept = [each for each in said if not _is_lead_in(each)]
    return "\n\n".join(each.text for each in kept or said)


def _is_lead_in(passage: Passage) -> bool:
    text = passage.text.strip()
    return passage.before_tool and len(text) <= _LONGEST_LEAD_IN and not _SECOND_BLOCK.search(text)


@dataclass(frozen=True, slots=True)
class Todo:
    text: str  # plain
    status: str = "pending"  # or "in_progress", or "completed"


def todos_in(items: Iterable[object]) -> tuple[Todo, ...]:
    """Read a to-do list as the agent programs write it: objects with `content` and `status`."""
    entries = (each for each in items if isinstance(each, dict) and "content" in each)
    todos = (Todo(str(each["content"]), str(each.get("status"))) for each in entries)
    return tuple(each for each in todos if each.status != "cancelled")


def all_done(todos: Sequence[Todo]) -> bool:
    return all(each.status == "completed" for each in todos)


def checklist(todos: Sequence[Todo]) -> list[str]:
    """The lines of a to-do list, in plain text. A long one is shown from its first open item."""
    first_open = next((n for n, each in enumerate(todos) if each.status != "completed"), len(todos))
    start = max(0, min(first_open, len(todos) - _MOST_TODOS))
    end = start + _MOST_TODOS
    marks = {"completed": "✅", "in_progress": "⏳"}
    lines = [f"{marks.get(t.status, '⬜')} {_shortened(t.text)}" for t in todos[start:end]]
    before = [f"✅ {start} more"] if start else []
    after = [f"and {len(todos) - end} more"] if len(todos) > end else []
    return before + lines + after


def _shortened(text: str) -> str:
    # Part of a secret would get past the blanking, so no word is cut in two.
    return text if len(text) <= _LONGEST_TODO else text[:_LONGEST_TODO].rpartition(" ")[0] + "…"
