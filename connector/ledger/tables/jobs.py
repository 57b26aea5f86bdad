"""Dispatch to workers, through Procrastinate's tables. A job only points at a ready request.

A job lasts as long as its turn, and holds its thread's lock. So no second agent starts in a thread
until the first is gone, which after a `stop` is a moment later than the request is closed.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import psycopg
import sqlalchemy as sa
from procrastinate import SyncPsycopgConnector, sql
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job
from procrastinate.manager import JobManager
from procrastinate.schema import SchemaManager

from connector.errors import LedgerError
from connector.ledger import schema
from connector.ledger.engine.transaction import Topic, Tx, WorkerStatus
from connector.ledger.tables import notes, requests, threads, workers
from connector.rules.request import Phase, Request

TASK = "turn"
ANY_HOST = "any"
OWNER = "procrastinate"  # of the note that names its latest migration; it keeps no record itself

_MANAGER = JobManager(SyncPsycopgConnector())  # never opened: it borrows the transaction's

_jobs = sa.table(
    "procrastinate_jobs",
    *map(sa.column, ("id", "queue_name", "queueing_lock", "args", "status", "worker_id")),
)
_hearts = sa.table("procrastinate_workers", sa.column("id"), sa.column("last_heartbeat"))
_WAITS = _jobs.c.status == sa.literal_column("'todo'")
_roster = schema.workers.c


class JobQueue:
    """The `Dispatcher` of a PostgreSQL ledger."""

    def __init__(self, ledger_name: str) -> None:
        self._ledger_name = ledger_name

    def dispatch(self, tx: Tx, request: Request) -> None:
        """Replace the thread's waiting job. It goes to the thread's host, unless that is gone."""
        thread = threads.get(tx, threads.id_of(request))
        job = Job(
            queue=queue_of(
                thread.host if thread.host and workers.has_host(tx, thread.host) else ""
            ),
            task_name=TASK,
            task_kwargs={"request_id": request.id},
            priority=-request.rank,
            scheduled_at=request.due_at if request.due_at and request.due_at > tx.now else None,
            lock=f"thread-{thread.id}",
            queueing_lock=f"thread-{thread.id}",
        )
        tx.execute(sa.delete(_jobs).where(_WAITS, _jobs.c.queueing_lock == job.queueing_lock))
        with _borrowed(tx) as connection:
            _MANAGER.defer_job(job, connection)

    def workers(self, tx: Tx) -> list[WorkerStatus]:
        running = sa.select(sa.func.count()).where(_jobs.c.worker_id == _hearts.c.id)
        figures = sa.select(
            *(_roster.name, _roster.host, _roster.concurrency),
            running.scalar_subquery().label("running"),
            _hearts.c.last_heartbeat.label("seen_at"),
        ).where(_hearts.c.id == _roster.heartbeat_id, ~_roster.stopped)
        return tx.all(WorkerStatus, figures.order_by(_roster.name))

    def is_current(self, tx: Tx) -> bool:
        applied, latest = notes.get(tx, OWNER, "migration"), _migrations()[-1].name
        if applied and applied > latest:
            raise LedgerError(
                f"The ledger {self._ledger_name} has a newer schema for Procrastinate ({applied}) "
                f"than this host knows ({latest}). Upgrade Procrastinate here; the ledger was "
                "left as it is."
            )
        return bool(applied == latest)

    def upgrade(self, tx: Tx) -> None:
        """Create the whole schema in a new database, or else apply the next migration."""
        applied, known = notes.get(tx, OWNER, "migration"), _migrations()
        step = next(each for each in known if each.name > applied) if applied else known[-1]
        with _borrowed(tx) as connection:
            connection.execute(step.read_text("utf-8") if applied else SchemaManager.get_schema())
        notes.put(tx, OWNER, "migration", step.name)


def queue_of(host: str) -> str:
    """The host's own queue. Hashed, as it goes into the name of a channel, which must be short."""
    return f"host-{hashlib.sha256(host.encode()).hexdigest()[:16]}" if host else ANY_HOST


def exists(tx: Tx, job_id: int) -> bool:
    return bool(tx.execute(sa.select(sa.exists().where(_jobs.c.id == job_id))).scalar())


def end(tx: Tx, *job_ids: int) -> None:
    _end(tx, _jobs.c.id.in_(job_ids))


def end_those_of(tx: Tx, worker: workers.Enrolled) -> None:
    """End the worker's jobs, and route anew those that wait for its host."""
    for_its_host = _WAITS & (_jobs.c.queue_name == queue_of(worker.host))
    _end(tx, (_jobs.c.worker_id == worker.heartbeat_id) | for_its_host)


def _end(tx: Tx, which: sa.ColumnElement[bool]) -> None:
    """Delete jobs. Where a thread's head is ready, it gets a new one, so none is ever without."""
    for args in tx.execute(sa.delete(_jobs).where(which).returning(_jobs.c.args)).scalars().all():
        head = requests.head(tx, threads.id_of(requests.get(tx, args["request_id"])))
        if head and head.phase is Phase.READY:
            tx.dispatcher.dispatch(tx, head)
            tx.notify(Topic.TURNS)


def silent_workers(tx: Tx, lost_after: float) -> list[str]:
    """The names of those with no heartbeat for that many seconds, by the database's clock."""
    fresh = _hearts.c.last_heartbeat >= sa.func.now() - timedelta(seconds=lost_after)
    alive = sa.exists().where(_hearts.c.id == _roster.heartbeat_id, fresh)
    return [*tx.execute(sa.select(_roster.name).where(~alive)).scalars()]


def stalled(tx: Tx, lost_after: float) -> list[int]:
    """The jobs that a worker has fetched, and that has been silent since for that long."""
    query = sql.queries["select_stalled_jobs_by_heartbeat"]
    arguments = {"seconds_since_heartbeat": lost_after, "queue": None, "task_name": None}
    return [job["id"] for job in run_query(tx, query, arguments)]


def run_query(tx: Tx, query: str, arguments: dict[str, Any]) -> list[dict[str, Any]]:
    """Run one of Procrastinate's own queries inside our transaction."""
    with _borrowed(tx) as connection, connection.cursor(row_factory=psycopg.rows.dict_row) as rows:
        rows.execute(query, arguments)
        return rows.fetchall() if rows.description else []


def _migrations() -> list[Path]:
    return sorted(Path(SchemaManager.get_migrations_path()).glob("*.sql"))


@contextmanager
def _borrowed(tx: Tx) -> Iterator[psycopg.Connection[Any]]:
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
