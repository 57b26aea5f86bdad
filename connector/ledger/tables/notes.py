"""Small JSON values by owner and key."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from connector.ledger.engine.transaction import Tx
from connector.ledger.schema import given, notes

# Owners besides the chats, which go by their names.
OPERATOR = "operator"
AGENTS = "agents"
PRESSURE = "pressure"  # by host: why it starts no more agents
TOLD = "told"  # by person: a refused one has been told whom to ask

STANDBY_EVERY = 5.0  # seconds between a standby's signs of life

c = notes.c

_VALUE = sa.select(c.value).where(c.owner == given("owner"), c.key == given("key"))


def get(tx: Tx, owner: str, key: str) -> Any:
    return tx.execute(_VALUE, owner=owner, key=key).scalar()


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


def is_stopping(tx: Tx) -> bool:
    """Has the latest run been told to stop or restart?"""
    return bool(get(tx, OPERATOR, "stopping") == tx.run.id)


def mark_stopping(tx: Tx) -> None:
    put(tx, OPERATOR, "stopping", tx.run.id)


def has_standby(tx: Tx) -> bool:
    seen = get(tx, OPERATOR, "standby")
    return (
        bool(seen)
        and abs(tx.now - datetime.fromisoformat(seen)).total_seconds() < 3 * STANDBY_EVERY
    )


def mark_standby(tx: Tx, present: bool = True) -> None:
    put(tx, OPERATOR, "standby", tx.now.isoformat() if present else None)
