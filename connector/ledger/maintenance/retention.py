"""Removes old requests' words. Their rows stay, since those are the handled ids."""

from collections.abc import Collection, Sequence
from datetime import datetime

import sqlalchemy as sa

from connector.errors import LedgerError
from connector.ledger.engine.database import Database
from connector.ledger.engine.sqlite import Sqlite
from connector.ledger.engine.transaction import Tx
from connector.ledger.schema import (
    briefs,
    events,
    files,
    local_messages,
    posts,
    questions,
    requests,
    threads,
)
from connector.ledger.tables import local
from connector.rules.request import UNFINISHED, Reason

c = requests.c

# These details are ids, times and our own sentences. Any other may quote a person or the agent.
_PLAIN_REASONS = (
    *(Reason.NOT_ALLOWED, Reason.CHANNEL_NOT_SERVED, Reason.BEFORE_THIS_RUN),
    *(Reason.OVER_LIMIT, Reason.STOPPED, Reason.WITHDRAWN),
)
_PLAIN_EVENTS = ("granted", "denied")
_KEPT = c.purged == sa.false()
_MOST_REWRITTEN = 100_000_000  # bytes; mentions wait while the file is rewritten


def purge(tx: Tx, before: datetime, most: int) -> int:
    """Up to `most` requests that finished before then and owe no post. Returns how many."""
    unsent = sa.exists().where(posts.c.request_id == c.id, posts.c.due_at.is_not(None))
    expired = sa.select(c.id).where(_KEPT, c.changed_at < before, c.state.not_in(UNFINISHED))
    ids = tx.execute(expired.where(~unsent).order_by(c.changed_at).limit(most)).scalars().all()
    if not ids:
        return 0
    _delete_local_messages(tx, ids)
    for table in (briefs, files, questions):
        tx.execute(sa.delete(table).where(table.c.request_id.in_(ids)))
    tx.execute(sa.update(posts).where(posts.c.request_id.in_(ids)), text="", parts=None, error=None)
    quoting = events.c.request_id.in_(ids), events.c.what.not_in(_PLAIN_EVENTS)
    tx.execute(sa.update(events).where(*quoting), detail="")
    detail = sa.case((c.reason.in_(_PLAIN_REASONS), c.detail), else_="")
    emptied = sa.update(requests).where(c.id.in_(ids)).values(detail=detail)
    tx.execute(emptied, purged=True, text="", answer=None, attachments=None, ref=None)
    _empty_threads(tx, ids)
    return len(ids)


def _delete_local_messages(tx: Tx, ids: Sequence[int]) -> None:
    asked = sa.select(c.message_id).where(c.id.in_(ids), c.chat == local.CHAT)
    posted = sa.select(posts.c.messages).where(
        posts.c.request_id.in_(ids), posts.c.chat == local.CHAT
    )
    names = [*tx.execute(asked).scalars()]
    names += [name for each in tx.execute(posted).scalars() for name in each or ()]
    numbers = [int(name) for name in names if name.isdecimal()]  # a firing has no message
    tx.execute(sa.delete(local_messages).where(local_messages.c.id.in_(numbers)))


def _empty_threads(tx: Tx, ids: Sequence[int]) -> None:
    """An "always" quotes a command, and a branch a request. Both go with the thread's words."""
    touched = threads.c.id.in_(sa.select(c.thread_id).where(c.id.in_(ids)))
    alive = sa.exists().where(c.thread_id == threads.c.id, c.purged.is_not(True))
    quoting = threads.c.always_allowed.is_not(None) | threads.c.branch.is_not(None)
    tx.execute(sa.update(threads).where(touched, quoting, ~alive), always_allowed=None, branch=None)


def purged_among(tx: Tx, ids: Collection[int]) -> Sequence[int]:
    rows = tx.execute(sa.select(c.id, c.purged).where(c.id.in_(ids)))
    return [row.id for row in rows if row.purged]


def threads_in_use(tx: Tx) -> set[int]:
    """Those with a request that is not past retention."""
    return set(tx.execute(sa.select(c.thread_id).where(_KEPT).distinct()).scalars()) - {None}


def scrub(database: Database, *, rewrite: bool) -> None:
    """Remove the stray copies of purged rows that SQLite keeps in its pages and -wal file."""
    if not isinstance(database, Sqlite):
        return
    try:
        with database.engine.connect() as connection:
            connection.detach()  # discard it afterwards: it gets a short busy timeout
            run = connection.exec_driver_sql
            size = run("PRAGMA page_count").scalar_one() * run("PRAGMA page_size").scalar_one()
            if rewrite and size <= _MOST_REWRITTEN:
                run("VACUUM")
            run("PRAGMA busy_timeout=200").close()  # if a reader is in the way, there is next time
            run("PRAGMA wal_checkpoint(TRUNCATE)").close()
    except sa.exc.DBAPIError as error:
        raise LedgerError(str(error.orig)) from error
