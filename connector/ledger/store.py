"""Opening the ledger, and running transactions on it."""

import select
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Self

import sqlalchemy as sa

from connector.clock import Clock
from connector.errors import UsageError
from connector.ledger import schema, versions
from connector.ledger.database import LEASE, Database
from connector.ledger.prepared import Prepared
from connector.ledger.transaction import Event, Topic, Tx

_ADD_EVENT = Prepared(sa.insert(schema.events).inline())


class Ledger:
    def __init__(self, database: Database, clock: Clock) -> None:
        self.database = database
        self.clock = clock
        self.on_event: Callable[[Event], None] = lambda event: None

    @classmethod
    def open(
        cls, where: Path | str, clock: Clock, *, create: bool = True, lease: float = LEASE
    ) -> Self:
        """`where` is a SQLite file, or a PostgreSQL URL."""
        database: Database
        if isinstance(where, Path):
            from connector.ledger.sqlite import Sqlite

            database = Sqlite(where, create=create)
        else:
            try:
                from connector.ledger.postgres import Postgres
            except ImportError as error:
                raise UsageError(
                    f"PostgreSQL needs the extra `cluster` ({error.name or 'libpq'} is missing): "
                    "pip install 'chat-connector[cluster]'"
                ) from error

            database = Postgres(where, lease)
        ledger = cls(database, clock)
        try:
            with ledger.read() as tx:
                current = versions.is_current(tx.connection, database.name, create=create)
                current = current and database.queue_is_current(tx)
            while not current:
                with ledger.write() as tx:
                    versions.upgrade(tx.connection)
                    database.upgrade_queue(tx)
                    current = database.queue_is_current(tx)
        except BaseException:
            database.close()
            raise
        return ledger

    @contextmanager
    def read(self) -> Iterator[Tx]:
        with self._transaction(write=False) as tx:
            yield tx

    @contextmanager
    def write(self) -> Iterator[Tx]:
        with self._transaction(write=True) as tx:
            yield tx
            for e in tx.events:
                tx.rows(
                    _ADD_EVENT, request_id=e.request.id, at=tx.now, what=e.what, detail=e.detail
                )
        self.announce(tx)

    def announce(self, tx: Tx) -> None:
        """The transaction has committed."""
        if tx.topics:
            self.database.ring(tx.topics)
        for event in tx.events:
            self.on_event(event)

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[Tx]:
        try:
            with self.database.engine.begin() as connection:
                self.database.begin(connection, write=write)
                yield Tx(connection, self.clock.now(), self.database.dispatch)
        except sa.exc.DBAPIError as error:
            cause = error.orig if isinstance(error.orig, Exception) else error
            raise self.database.explain(cause) from error

    def changes(self, topic: Topic, at_least_every: float) -> Iterator[None]:
        """For commands that block: yields at once, and then whenever the topic is rung."""
        with closing(self.database.listen()) as listener:
            while True:
                yield
                while select.select([listener], [], [], at_least_every)[0]:
                    if topic in listener.drain():
                        break

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
