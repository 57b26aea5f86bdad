"""What to call a person, for people to read."""

from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import requests
from connector.rules.ids import PersonId, person_id


def name_of(tx: Tx, chat: str, sender: str) -> str:
    return requests.names(tx, chat, [sender])[0]


def label(tx: Tx, chat: str, sender: str) -> str:
    return with_id(name_of(tx, chat, sender), person_id(chat, sender))


def with_id(name: str, person: PersonId) -> str:
    """Give the name on one line and with the id, since anyone can take any name."""
    name = " ".join(name.split())
    return person if name in person else f"{name} ({person})"
