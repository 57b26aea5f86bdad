"""Who has been let in besides the configuration's list, by whom and when."""

from dataclasses import dataclass

from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import notes
from connector.rules.ids import PersonId
from connector.rules.units import iso

_OWNER = "grants"


@dataclass(frozen=True, slots=True)
class Grant:
    by: str
    at: str


def every(tx: Tx) -> dict[PersonId, Grant]:
    stored = notes.every(tx, _OWNER)
    return {PersonId(person): Grant(**stored[person]) for person in sorted(stored)}


def add(tx: Tx, person: PersonId, by: str) -> None:
    notes.put(tx, _OWNER, person, {"by": by, "at": iso(tx.now)})


def remove(tx: Tx, person: PersonId) -> None:
    notes.put(tx, _OWNER, person, None)
