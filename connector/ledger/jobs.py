"""Procrastinate's tables, beside the ledger's own. A job only points at a ready request."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg
import sqlalchemy as sa
from procrastinate import SyncPsycopgConnector
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job
from procrastinate.manager import JobManager
from procrastinate.schema import SchemaManager

from connector.errors import LedgerError
from connector.ledger import notes, threads, workers
from connector.ledger.schema import requests, seats
from connector.ledger.transaction import Tx
from connector.rules.request import Place, Request

TASK = "turn"
ANY_HOST = "any"
OWNER = "procrastinate"  # of the note that names its latest migration; it keeps no record itself

_CONNECTOR = SyncPsycopgConnector()  # never opened: it is lent the transaction's connection
_MANAGER = JobManager(_CONNECTOR)

_jobs = sa.table(
    "procrastinate_jobs", *map(sa.column, ("queue_name", "queueing_lock", "status", "worker_id"))
)
_WAITS = _jobs.c.status == sa.literal_column("'todo'")
_WITHDRAW = sa.delete(_jobs).where(_WAITS, _jobs.c.queueing_lock == sa.bindparam("request"))
_WITHOUT_JOB = sa.select(requests).where(
    requests.c.place == Place.READY,
    ~sa.exists().where(_WAITS, _jobs.c.queueing_lock == sa.cast(requests.c.id, sa.Text)),
    ~sa.exists().where(seats.c.thread_id == requests.c.thread_id),
)


def queue_of(host: str | None) -> str:
    """Hashed, since the name becomes part of a PostgreSQL channel's, which must be short."""
    return f"host-{hashlib.sha256(host.encode()).hexdigest()[:16]}" if host else ANY_HOST


def defer(tx: Tx, request: Request) -> None:
    """In place of any job that still waits for the same request."""
    job = Job(
        queue=queue_of(workers.home_of(tx, threads.id_of(request))),
        task_name=TASK,
        task_kwargs={"request_id": request.id},
        priority=-request.rank,
        scheduled_at=request.due_at if request.due_at and request.due_at > tx.now else None,
        lock=None,
        queueing_lock=str(request.id),
    )
    tx.execute(_WITHDRAW, request=job.queueing_lock)
    with _lent(tx) as connection:
        _MANAGER.defer_job(job, connection)


def withdraw_from(tx: Tx, host: str) -> None:
    tx.execute(sa.delete(_jobs).where(_WAITS, _jobs.c.queue_name == queue_of(host)))


def replace_lost(tx: Tx) -> None:
    """Give every ready request a job. A worker may die between fetching one and starting it."""
    tx.execute(sa.delete(_jobs).where(~_WAITS, _jobs.c.worker_id.is_(None)))
    for request in tx.all(Request, _WITHOUT_JOB):
        tx.dispatch(request)


def run_query(tx: Tx, query: str, arguments: dict[str, Any]) -> list[dict[str, Any]]:
    """One of Procrastinate's own."""
    with _lent(tx) as connection, connection.cursor(row_factory=psycopg.rows.dict_row) as cursor:
        cursor.execute(query, arguments)
        return cursor.fetchall() if cursor.description else []


def is_current(tx: Tx, name: str) -> bool:
    applied, latest = notes.get(tx, OWNER, "migration"), _migrations()[-1].name
    if applied and applied > latest:
        raise LedgerError(
            f"The ledger {name} has a newer schema for Procrastinate ({applied}) than this host "
            f"knows ({latest}). Upgrade Procrastinate here; the ledger was left as it is."
        )
    return bool(applied == latest)


def upgrade(tx: Tx) -> None:
    """The whole schema for a new database, or else the next migration."""
    applied, migrations = notes.get(tx, OWNER, "migration"), _migrations()
    step = next(each for each in migrations if each.name > applied) if applied else migrations[-1]
    with _lent(tx) as connection:
        connection.execute(step.read_text("utf-8") if applied else SchemaManager.get_schema())
    notes.put(tx, OWNER, "migration", step.name)


def _migrations() -> list[Path]:
    return sorted(Path(SchemaManager.get_migrations_path()).glob("*.sql"))


@contextmanager
def _lent(tx: Tx) -> Iterator[psycopg.Connection[Any]]:
    """The driver's connection, with its errors raised as any other statement's are."""
    connection = tx.connection.connection.driver_connection
    assert isinstance(connection, psycopg.Connection)
    try:
        yield connection
    except (psycopg.Error, ConnectorException) as error:
        if connection.closed:
            tx.connection.invalidate()
        cause = error if isinstance(error, psycopg.Error) else error.__cause__
        raise sa.exc.DBAPIError(None, None, cause or error) from error
