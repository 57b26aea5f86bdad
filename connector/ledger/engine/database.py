"""What differs between SQLite and PostgreSQL."""

from collections.abc import Collection
from typing import Protocol

import sqlalchemy as sa

from connector.errors import LedgerError
from connector.ledger.engine.transaction import Dispatcher

LEASE = 5.0  # seconds


class NoLedger(LedgerError):
    """There is none yet, and the caller did not want one made."""


class DatabaseDown(LedgerError):
    """The server is away, or the disk is full. A server may have taken the commit under way."""


class Listener(Protocol):
    """Hears every topic that is notified after it was made, by this process or another."""

    def fileno(self) -> int:
        """Readable when there is something to drain."""

    def drain(self) -> set[str]: ...

    def close(self) -> None: ...


class Database(Protocol):
    engine: sa.Engine
    name: str  # for messages: no password
    dispatcher: Dispatcher
    # Seconds of silence after which a process loses its locks. None for SQLite, whose
    # locks last as long as their process.
    lease: float | None

    def begin(self, connection: sa.Connection, *, write: bool) -> None:
        """Begin a transaction. Writers go one at a time, so what one has read stays true."""

    def notify(self, topics: Collection[str]) -> None:
        """Wake the listeners, after a commit. Never fails: a missed wake-up only delays work."""

    def listen(self) -> Listener: ...

    def try_lead(self) -> bool:
        """Try to become, or stay, the leader. Ask again within each lease, if there is one."""

    def has_leader(self) -> bool:
        """Is a run alive, here or elsewhere?"""

    def explain(self, error: Exception) -> LedgerError:
        """Turn a driver's error into one that names the cause and the fix."""

    def hang_up(self) -> None:
        """From any thread: make every call that is waiting for the database fail."""

    def close(self) -> None: ...
