"""A copy of the SQLite ledger as it stood at one moment, taken while others write to it."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import sqlalchemy as sa

from connector.errors import ConnectorError, UsageError
from connector.ledger import schema
from connector.ledger.engine.sqlite import Sqlite


def back_up(ledger: Path | str, target: Path) -> None:
    """The target appears whole or not at all. The ledger is not migrated first."""
    if not isinstance(ledger, Path):
        raise UsageError(
            "This ledger is in PostgreSQL. Back it up with pg_dump, as in: "
            'pg_dump --format=custom --file=connector.dump "$DATABASE_URL"'
        )
    target = target.resolve()
    with closing(Sqlite(ledger, create=False)) as database:
        _check_target(ledger.resolve(), target)
        try:
            _write(database, target)
        except OSError as error:
            raise ConnectorError(f"Cannot write {target}: {error.strerror}.") from None
        except sa.exc.DBAPIError as error:
            raise ConnectorError(
                f"No backup was written: {error.orig}. Check that there is room in "
                f"{target.parent}, and that `connector doctor` finds the ledger whole."
            ) from None


def _write(database: Sqlite, target: Path) -> None:
    descriptor, draft = tempfile.mkstemp(prefix=f".{target.name}.", dir=target.parent)  # mode 0600
    try:
        with database.engine.connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (draft,))
        os.fsync(descriptor)
        Path(draft).replace(target)
    finally:
        os.close(descriptor)
        Path(draft).unlink(missing_ok=True)


def _check_target(ledger: Path, target: Path) -> None:
    ends = ("", "-wal", "-shm", "-journal", ".made", ".lock", ".bells")
    own = [ledger.with_name(ledger.name + end) for end in ends]
    if target in own or (target.exists() and target.samefile(ledger)):
        raise UsageError(f"{target} is part of the ledger itself. Choose another path.")
    if not target.parent.is_dir():
        raise UsageError(f"There is no folder {target.parent}. Create it, or choose another path.")
    if target.exists() and not _may_replace(target):
        raise UsageError(f"{target} exists, and is not an earlier backup. Choose another path.")


def _may_replace(file: Path) -> bool:
    if not file.is_file() or file.with_name(f"{file.name}.made").exists():  # a ledger in use
        return False
    if not file.stat().st_size:
        return True
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as copy:
            tables = {name for (name,) in copy.execute("SELECT name FROM sqlite_master")}
    except sqlite3.Error:
        return False
    return {schema.requests.name, schema.feeds.name, schema.runs.name} <= tables
