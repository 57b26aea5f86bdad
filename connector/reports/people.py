"""What to call a person, for people to read."""

from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import requests
from connector.rules.ids import person_id


def name_of(tx: Tx, chat: str, sender: str) -> str:
    return " ".join(requests.names(tx, chat, [sender])[0].split())


def label(tx: Tx, chat: str, sender: str) -> str:
    """Give the name with the id, since anyone can take any name."""
    name, person = name_of(tx, chat, sender), person_id(chat, sender)
    return person if name in person else f"{name} ({person})"
