"""Opening the ledger, and running transactions on it."""

import select
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Self, TypeVar

import sqlalchemy as sa

from connector.clock import Clock
from connector.errors import AlreadyRunning, UsageError
from connector.ledger import schema
from connector.ledger.engine.database import LEASE, Database
from connector.ledger.engine.transaction import Event, Topic, Tx
from connector.ledger.maintenance import upgrade
from connector.rules.policy import Run
from connector.system.extras import how_to_add_extra

T = TypeVar("T")

_ADD_EVENTS = sa.insert(schema.events)


class Ledger:
    def __init__(self, database: Database, clock: Clock) -> None:
        self.database = database
        self.clock = clock
        self.on_event: Callable[[Event], None] = lambda event: None
        # Set by the leader of a SQLite ledger, the only process that can change the run there.
        self.own_run: Run | None = None

    @classmethod
    def open(
        cls, where: Path | str, clock: Clock, *, create: bool = True, lease: float = LEASE
    ) -> Self:
        """Open a SQLite file or a PostgreSQL URL, and bring its schema up to date."""
        ledger = cls.connect(where, clock, create=create, lease=lease)
        with ExitStack() as unless_ready:
            unless_ready.callback(ledger.close)
            current = ledger.is_current(create=create)
            while not current:
                current = ledger.run_write(ledger._upgrade)
            unless_ready.pop_all()
        return ledger

    @classmethod
    def connect(
        cls, where: Path | str, clock: Clock, *, create: bool = True, lease: float = LEASE
    ) -> Self:
        """Open it, and leave its schema as it is."""
        database: Database
        if isinstance(where, Path):
            from connector.ledger.engine.sqlite import Sqlite

            database = Sqlite(where, create=create)
        else:
            try:
                from connector.ledger.engine.postgres import Postgres
            except ImportError as error:
                raise UsageError(
                    f"PostgreSQL needs the extra `cluster` ({error.name or 'libpq'} is missing). "
                    f"To add it, {how_to_add_extra('cluster')}"
                ) from error

            database = Postgres(where, lease)
        return cls(database, clock)

    def is_current(self, *, create: bool = False) -> bool:
        with self.read() as tx:
            current = upgrade.is_current(tx.connection, self.database.name, create=create)
            return current and self.database.dispatcher.is_current(tx)

    def _upgrade(self, tx: Tx) -> bool:
        """Take one step towards this release's schema. Returns whether it was the last."""
        if upgrade.is_behind(tx.connection) and self.database.has_leader():
            raise AlreadyRunning(
                f"An older release is still running on {self.database.name}, which this one must "
                "migrate. Restart that connector first."
            )
        upgrade.upgrade(tx.connection)
        if not (current := self.database.dispatcher.is_current(tx)):
            self.database.dispatcher.upgrade(tx)
        return current

    @contextmanager
    def read(self) -> Iterator[Tx]:
        with self._transaction(write=False) as tx:
            yield tx

    @contextmanager
    def write(self) -> Iterator[Tx]:
        with self._transaction(write=True) as tx:
            began_with = self.own_run and tx.run
            yield tx
            history = [
                {"request_id": e.request.id, "at": tx.now, "what": e.what, "detail": e.detail}
                for e in tx.events
            ]
            if history:
                tx.connection.execute(_ADD_EVENTS, history)
        if began_with and tx.run is not began_with:
            self.own_run = tx.run
        self.announce(tx)

    def run_read(self, query: Callable[[Tx], T]) -> T:
        with self.read() as tx:
            return query(tx)

    def run_write(self, change: Callable[[Tx], T]) -> T:
        with self.write() as tx:
            return change(tx)

    def announce(self, tx: Tx) -> None:
        """Wake the listeners and log the events of a transaction that has committed."""
        if tx.topics:
            self.database.notify(tx.topics)
        for event in tx.events:
            self.on_event(event)

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[Tx]:
        try:
            with self.database.engine.begin() as connection:
                self.database.begin(connection, write=write)
                tx = Tx(connection, self.clock.now(), self.database.dispatcher)
                if self.own_run:
                    tx.run = self.own_run
                yield tx
        except sa.exc.DBAPIError as error:
            cause = error.orig if isinstance(error.orig, Exception) else error
            raise self.database.explain(cause) from error

    def changes(self, topic: Topic, at_least_every: float) -> Iterator[None]:
        """Yield at once, and then whenever the topic is notified. For commands that block."""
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
