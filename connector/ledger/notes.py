"""Small JSON values by owner and key."""

from typing import Any

import sqlalchemy as sa

from connector.ledger.prepared import Prepared
from connector.ledger.schema import notes
from connector.ledger.transaction import Tx

# Owners besides the chats, which go by their names.
OPERATOR = "operator"
PRESSURE = "pressure"  # by host: why it starts no more agents
RELOADS = "reloads"  # by ticket: empty until the run has written its result

_IS = sa.and_(notes.c.owner == sa.bindparam("whose"), notes.c.key == sa.bindparam("which"))
_GET = Prepared(sa.select(notes.c.value).where(_IS))
_DELETE = sa.delete(notes).where(_IS)
_INSERT = sa.insert(notes)


def get(tx: Tx, owner: str, key: str) -> Any:
    return tx.value(_GET, whose=owner, which=key)


def put(tx: Tx, owner: str, key: str, value: Any) -> None:
    """None forgets the key."""
    tx.execute(_DELETE, whose=owner, which=key)
    if value is not None:
        tx.execute(_INSERT, owner=owner, key=key, value=value)


def every(tx: Tx, owner: str) -> dict[str, Any]:
    rows = tx.execute(sa.select(notes.c.key, notes.c.value).where(notes.c.owner == owner))
    return {row.key: row.value for row in rows}


def on_hold(tx: Tx) -> bool:
    return bool(get(tx, OPERATOR, "hold"))


def set_hold(tx: Tx, held: bool) -> None:
    put(tx, OPERATOR, "hold", held or None)
