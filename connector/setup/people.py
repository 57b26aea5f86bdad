"""Picking who is allowed. People are found by name, and stored by id."""

from collections.abc import Callable, Sequence

from connector.errors import UsageError
from connector.ports import Person
from connector.setup.interview import Interview
from connector.setup.report import printable

Search = Callable[[str], list[Person]]

_NOBODY = "none"


def pick(search: Search, given: Sequence[str], interview: Interview) -> list[Person]:
    picked = [_the_one(text, search(text)) for text in given]
    if picked:
        return picked
    if interview.at_terminal:
        interview.say("\nWho may set the agent to work? They can make it do whatever it can do.")
    while True:
        if not picked:
            text = interview.ask("Someone's name or id", "--allow")
        elif not (text := interview.ask("Another, or Enter to go on", "--allow", "")):
            return picked
        found = {person.id: person for person in search(text)} if text else {}
        if not found:
            interview.say("Nobody was found. Try another spelling, or their full id.")
            continue
        options = {id: person.name for id, person in found.items()} | {_NOBODY: "none of these"}
        default = next(iter(found)) if len(found) == 1 else None
        if (chosen := interview.choose("Allow", "--allow", options, default)) != _NOBODY:
            picked.append(found[chosen])


def _the_one(text: str, found: list[Person]) -> Person:
    """Return the only exact match. Nobody is there to confirm a near or doubtful one."""
    exact = [p for p in found if p.id == text or p.name.casefold() == text.casefold()]
    if len(exact) == 1:
        return exact[0]
    near = printable(", ".join(f"{person.name} ({person.id})" for person in found[:10]))
    problem = f"could be {near}" if found else "was not found"
    raise UsageError(f"--allow: {text!r} {problem}. Give the person's id. Nothing was written.")
