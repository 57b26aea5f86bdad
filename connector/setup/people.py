"""Picking who is allowed. People are found by name, and stored by id."""

import re
from collections.abc import Callable, Sequence

from connector.errors import UsageError
from connector.ports import IdShape, Person
from connector.setup.interview import Interview
from connector.setup.report import printable

Search = Callable[[str], list[Person]]

_NOBODY = "none"


def separate(typed: str, chat: str, shape: IdShape) -> list[str]:
    """Split a list of people at its commas. Between ids, which have no spaces, a space will do."""
    people: list[str] = []
    for part in re.split("[,;]", typed):
        ids = [shape.normalize(word.removeprefix(f"{chat}:")) for word in part.split()]
        are_ids = all(map(shape.matches, ids))
        people += ids if are_ids else [part.strip().removeprefix(f"{chat}:")]
    return people


def given(search: Search, texts: Sequence[str]) -> list[Person]:
    return [_the_one(text, search(text)) for text in texts]


def ask(search: Search, chat: str, shape: IdShape, interview: Interview) -> list[Person]:
    interview.say("\nWho may set the agent to work? They can make it do whatever it can do.")
    picked: list[Person] = []
    while True:
        if not picked:
            question = f"Names or ids, with commas (such as Ben, {shape.example})"
            typed = interview.ask(question, "--allow")
        elif not (typed := interview.ask("More people, or Enter to go on", "--allow", "")):
            return picked
        for text in separate(typed, chat, shape):
            if person := _confirmed(text, search(text), interview):
                interview.say(printable(f"Allowing {person.name} ({person.id})."))
                picked.append(person)


def _confirmed(text: str, found: list[Person], interview: Interview) -> Person | None:
    """An id stands for itself. Anyone can take a name, so the operator picks among the matches."""
    by_id = {person.id: person for person in found}
    if not by_id:
        interview.say(printable(f"Nobody was found as {text}. Try another spelling, or their id."))
        return None
    if text in by_id:
        return by_id[text]
    options = {id: person.name for id, person in by_id.items()} | {_NOBODY: "none of these"}
    default = "1" if len(by_id) == 1 else None  # not the id, which may be another entry's number
    return by_id.get(interview.choose(printable(f"Which is {text}"), "--allow", options, default))


def _the_one(text: str, found: list[Person]) -> Person:
    """Return the only exact match. Nobody is there to confirm a near or doubtful one."""
    exact = [p for p in found if p.id == text or p.name.casefold() == text.casefold()]
    if len(exact) == 1:
        return exact[0]
    near = printable(", ".join(f"{person.name} ({person.id})" for person in found[:10]))
    problem = f"could be {near}" if found else "was not found"
    raise UsageError(f"--allow: {text!r} {problem}. Give the person's id. Nothing was written.")
