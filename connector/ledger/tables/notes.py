"""Small JSON values by owner and key."""

from typing import Any

import sqlalchemy as sa

from connector.ledger.engine.transaction import Tx
from connector.ledger.schema import notes

# Owners besides the chats, which go by their names.
OPERATOR = "operator"
PRESSURE = "pressure"  # by host: why it starts no more agents
RELOADS = "reloads"  # by ticket: empty until the run has written its result

c = notes.c


def get(tx: Tx, owner: str, key: str) -> Any:
    return tx.execute(sa.select(c.value).where(c.owner == owner, c.key == key)).scalar()


def put(tx: Tx, owner: str, key: str, value: Any) -> None:
    """Store the value, or forget the key if it is None."""
    tx.execute(sa.delete(notes).where(c.owner == owner, c.key == key))
    if value is not None:
        tx.execute(sa.insert(notes), owner=owner, key=key, value=value)


def every(tx: Tx, owner: str) -> dict[str, Any]:
    rows = tx.execute(sa.select(c.key, c.value).where(c.owner == owner))
    return {row.key: row.value for row in rows}


def on_hold(tx: Tx) -> bool:
    return bool(get(tx, OPERATOR, "hold"))


def set_hold(tx: Tx, held: bool) -> None:
    put(tx, OPERATOR, "hold", held or None)
