"""Makes a long ledger in seconds, from copies of the rows that a real run wrote."""

import sqlite3
from contextlib import closing

from connector.ledger import schema

_TABLES = (schema.threads, schema.requests, schema.events, schema.posts)
_NUMBERS = ("request_id", "thread_id")
_NAMES = ("thread", "key", "message_id")


def grow(path, seed, size):
    """Copy the first `seed` requests, with their threads, history and posts, until `size`."""
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA cache_size = -500000")
        (have,) = db.execute("SELECT count(*) FROM requests").fetchone()
        db.execute("CREATE TEMP TABLE copies (shift INTEGER PRIMARY KEY)")
        (last,) = db.execute("SELECT max(id) FROM requests").fetchone()
        db.executemany("INSERT INTO copies VALUES (?)", zip(range(last, last + size - have, seed)))
        for table in _TABLES:
            numbered = "request_id" if "request_id" in table.c else "id"
            columns = {each.name: _copy(each.name, numbered) for each in table.c}
            db.execute(
                f"INSERT INTO {table.name} ({', '.join(columns)}) "
                f"SELECT {', '.join(columns.values())} FROM copies CROSS JOIN {table.name} "
                f"WHERE {numbered} <= {seed}"
            )
        db.commit()
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # or the next run would be timed doing it


def _copy(column, numbered):
    if column == numbered or column in _NUMBERS:
        return f"{column} + shift"
    if column in _NAMES:
        return f"shift || '-' || {column}"
    return "NULL" if column == "id" else column
