"""The ledger in PostgreSQL, for several hosts."""

import os
import select
import socket
import threading
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing, suppress
from typing import Any
from weakref import WeakSet

import psycopg
import sqlalchemy as sa
import tenacity
from psycopg.conninfo import conninfo_to_dict

from connector.errors import LedgerError, UsageError
from connector.ledger import schema
from connector.ledger.engine.database import LEASE, DatabaseDown, Listener
from connector.ledger.engine.transaction import Dispatcher, Topic
from connector.ledger.tables import jobs

Connection = psycopg.Connection[Any]

_CHANNEL = "connector"
_WRITE_LOCK, _LEAD_LOCK = 0x636F6E01, 0x636F6E02  # advisory locks are per database
_OLDEST_SERVER = 14  # the first with idle_session_timeout

# Unless the URL says otherwise. A peer that has vanished is noticed in about 10 s.
_DEFAULTS = {
    "application_name": "connector",
    "connect_timeout": 4,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
}

# Transient errors: connection, rollback, resources, shutdown and system. Then a transaction
# ended for idling, and a server that has become a replica.
_TRANSIENT = ("08", "40", "53", "57", "58", "25P03", "25006")

_HOLDS = """locktype = 'advisory' AND granted AND classid = 0 AND objid = {}
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
_TRY_TO_LEAD = f"SELECT pg_try_advisory_lock({_LEAD_LOCK})"
_IS_LED = f"SELECT EXISTS (SELECT FROM pg_locks WHERE {_HOLDS.format(_LEAD_LOCK)})"
# The server's own timeout misses a writer that froze halfway through a statement.
_END_FROZEN_WRITER = f"""SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE usename = current_user AND wait_event_type = 'Client'
    AND state_change < now() - make_interval(secs => %s)
    AND pid IN (SELECT pid FROM pg_locks WHERE {_HOLDS.format(_WRITE_LOCK)})"""

for _table in schema.metadata.tables.values():
    for _index in _table.indexes:
        _index.dialect_options["postgresql"]["where"] = _index.dialect_options["sqlite"]["where"]


class Postgres:
    def __init__(self, url: str, lease: float = LEASE) -> None:
        self.lease: float | None = lease
        self._lease_ms = round(lease * 1000)
        self._options = _parse(url)
        self.name = _name(self._options)
        self.dispatcher: Dispatcher = jobs.JobQueue(self.name)
        self._open: WeakSet[Connection] = WeakSet()
        self._opening = threading.Lock()
        self._lead: Connection | None = None
        self.engine = sa.create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            pool_pre_ping=True,
            hide_parameters=True,
            use_native_hstore=False,
        )

    def _connect(self, *, autocommit: bool = False) -> Connection:
        connection = psycopg.connect(**self._options, autocommit=autocommit)
        encoding = connection.info.parameter_status("server_encoding")
        if connection.info.server_version < _OLDEST_SERVER * 10_000 or encoding != "UTF8":
            connection.close()
            raise UsageError(
                f"database: {self.name} must be on PostgreSQL {_OLDEST_SERVER} or later, "
                "and made with the encoding UTF8."
            )
        with self._opening:
            self._open.add(connection)
        return connection

    def begin(self, connection: sa.Connection, *, write: bool) -> None:
        # A writer must see what was committed while it waited, and may not idle on the lock.
        connection.exec_driver_sql(
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;"
            f"SET LOCAL idle_in_transaction_session_timeout = {self._lease_ms};"
            f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})"
            if write
            else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
        )

    def notify(self, topics: Collection[str]) -> None:
        with suppress(sa.exc.DBAPIError), self.engine.begin() as connection:
            connection.exec_driver_sql("SELECT pg_notify(%s, %s)", (_CHANNEL, " ".join(topics)))

    def listen(self) -> Listener:
        try:
            return _Relay(lambda: self._connect(autocommit=True))
        except psycopg.Error as error:
            raise self.explain(error) from error

    def try_lead(self) -> bool:
        """Take or keep the lock, on a session that the server ends after a lease of silence."""
        try:
            if self._lead is None or self._lead.closed:
                self._lead = self._take_lead()
            if self._lead:
                self._lead.execute(_END_FROZEN_WRITER, [self.lease])
        except psycopg.Error as error:
            raise self.explain(error) from error
        return self._lead is not None

    def _take_lead(self) -> Connection | None:
        with ExitStack() as unless_taken:
            session = unless_taken.enter_context(closing(self._connect(autocommit=True)))
            session.execute(f"SET idle_session_timeout = {self._lease_ms}")
            # The session of a run that has just died takes a moment to end.
            briefly = tenacity.Retrying(
                retry=tenacity.retry_if_not_result(bool),
                stop=tenacity.stop_after_attempt(4),
                wait=tenacity.wait_fixed(0.05),
                retry_error_callback=lambda _: False,
            )
            if briefly(lambda: session.execute(_TRY_TO_LEAD).fetchone() == (True,)):
                unless_taken.pop_all()
                return session
        return None

    def has_leader(self) -> bool:
        try:
            with self.engine.connect() as connection:
                return bool(connection.exec_driver_sql(_IS_LED).scalar())
        except sa.exc.DBAPIError as error:
            raise self.explain(error.orig if isinstance(error.orig, Exception) else error) from None

    def explain(self, error: Exception) -> LedgerError:
        code = getattr(error, "sqlstate", None)
        cause = str(error).partition("\n")[0].rpartition("failed: ")[2].rstrip(".")
        cause = " ".join(cause.removeprefix("FATAL:").split())
        if code.startswith(_TRANSIENT) if code else isinstance(error, psycopg.OperationalError):
            return DatabaseDown(
                f"Cannot reach the database {self.name}: {cause}. "
                "Check that PostgreSQL is running there, and that `database` is right."
            )
        return LedgerError(
            f"Cannot use the ledger {self.name}: {cause}. "
            "It needs a database of its own, which its user owns."
        )

    def hang_up(self) -> None:
        with self._opening:
            connections = list(self._open)
        for connection in connections:
            with (
                suppress(psycopg.Error, OSError),
                socket.socket(fileno=os.dup(connection.fileno())) as duplicate,
            ):
                duplicate.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.engine.dispose()
        if self._lead:
            self._lead.close()


def _parse(url: str) -> dict[str, Any]:
    """Read the URL. libpq's own errors are not shown, since they can quote the password."""
    with suppress(psycopg.Error, UnicodeError):
        given = conninfo_to_dict(url)
        if not any("@" in str(given.get(part)) for part in ("host", "port", "dbname")):
            return _DEFAULTS | given | {"client_encoding": "UTF8"}
    raise UsageError(
        "database: is not a URL like postgresql://user:password@host:5432/name. "
        "In a password, write @ as %40, / as %2F and % as %25."
    )


def _name(options: dict[str, Any]) -> str:
    port = f":{options['port']}" if "port" in options else ""
    return f"postgresql://{options.get('host', '')}{port}/{options.get('dbname', '')}"


class _Relay:
    """LISTENs on a thread, behind one descriptor that outlives each broken connection."""

    def __init__(self, connect: Callable[[], Connection]) -> None:
        self._connect = connect
        first = self._listening()
        self._near, self._far = socket.socketpair()
        self._near.setblocking(False)
        threading.Thread(target=self._relay, args=[first], name="listen", daemon=True).start()

    def _listening(self) -> Connection:
        connection = self._connect()
        connection.execute(f"LISTEN {_CHANNEL}")
        return connection

    def _relay(self, first: Connection) -> None:
        with suppress(OSError), self._far:
            self._pass_on(first)
            while not select.select([self._far], [], [], 0.25)[0]:  # readable once we are closed
                with suppress(psycopg.Error):
                    self._pass_on(self._listening(), missed=" ".join(Topic))

    def _pass_on(self, connection: Connection, missed: str = "") -> None:
        with suppress(psycopg.Error), closing(connection):
            if missed:
                self._far.sendall(f"{missed} ".encode())
            while True:
                for notice in connection.notifies(timeout=0):
                    self._far.sendall(f"{notice.payload} ".encode())
                closed = self._far.fileno()
                if closed in select.select([connection.fileno(), closed], [], [])[0]:
                    return

    def fileno(self) -> int:
        return self._near.fileno()

    def drain(self) -> set[str]:
        try:
            return set(self._near.recv(1 << 20).decode().split())
        except BlockingIOError:
            return set()

    def close(self) -> None:
        self._near.close()
