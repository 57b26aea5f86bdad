"""Copies a whole SQLite ledger into an empty one in PostgreSQL."""

import sqlalchemy as sa

from connector.errors import AlreadyRunning, ConnectorError
from connector.ledger import schema
from connector.ledger.engine.ledger import Ledger
from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import jobs

_OF_LIVE_PROCESSES = (schema.workers, schema.receipts)
_TABLES = [table for table in schema.metadata.sorted_tables if table not in _OF_LIVE_PROCESSES]
_BATCH = 200  # rows; files and their chunks go one at a time


def copy(source: Ledger, target: Ledger) -> dict[str, int]:
    """All or nothing, and the source is left as it was. Returns each table's number of rows."""
    for ledger in (source, target):
        if not ledger.database.try_lead():
            raise AlreadyRunning(f"A connector is using {ledger.database.name}. Stop it first.")
    with source.write() as old, target.write() as new:  # so that no `say` slips in halfway
        if any(_has_rows(new, table) for table in _TABLES):
            raise ConnectorError(
                f"{target.database.name} holds a ledger already, and was left as it is. "
                "Name an empty database."
            )
        counts = {table.name: _copy_rows(old, new, table) for table in _TABLES}
        for table in _TABLES:
            if table.autoincrement_column is not None:
                _continue_ids(old, new, table)
    return counts


def _has_rows(tx: Tx, table: sa.Table) -> bool:
    rows = sa.select(table)
    if table is schema.notes:
        rows = rows.where(table.c.owner != jobs.OWNER)
    return bool(tx.execute(sa.select(rows.exists())).scalar())


def _copy_rows(old: Tx, new: Tx, table: sa.Table) -> int:
    count = 0
    rows = old.execute(sa.select(table))
    for batch in rows.partitions(1 if table in (schema.files, schema.chunks) else _BATCH):
        new.connection.execute(
            sa.insert(table), [dict(zip(table.c.keys(), r, strict=True)) for r in batch]
        )
        count += len(batch)
    return count


def _continue_ids(old: Tx, new: Tx, table: sa.Table) -> None:
    """From the highest id ever given out: a checkpoint may be past rows that are long deleted."""
    ever = sa.text("SELECT seq FROM sqlite_sequence WHERE name = :name")
    highest = old.execute(ever, name=table.name).scalar()
    if highest := highest or old.execute(sa.select(sa.func.max(table.c.id))).scalar():
        sequence = sa.func.pg_get_serial_sequence(table.name, "id")
        new.execute(sa.select(sa.func.setval(sequence, highest)))
