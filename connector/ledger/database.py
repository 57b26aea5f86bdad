"""What differs between SQLite and PostgreSQL."""

from collections.abc import Collection
from typing import Protocol

import sqlalchemy as sa

from connector.errors import LedgerError
from connector.ledger.transaction import Tx
from connector.rules.request import Request

LEASE = 5.0  # seconds


class NoLedger(LedgerError):
    """There is none yet, and the caller did not want one made."""


class Away(LedgerError):
    """The database does not answer just now. A commit that was under way may have happened."""


class Listener(Protocol):
    """Hears every topic that is rung after it was made, by this process or another."""

    def fileno(self) -> int:
        """Readable when there is something to drain."""

    def drain(self) -> set[str]: ...

    def close(self) -> None: ...


class Database(Protocol):
    engine: sa.Engine
    name: str  # for messages: no password
    # Seconds of silence after which a process loses its locks. None for a file, which is never
    # away, and whose locks last as long as their process.
    lease: float | None

    def queue_is_current(self, tx: Tx) -> bool:
        """Are the tables that `dispatch` needs as this release wants them?"""

    def upgrade_queue(self, tx: Tx) -> None:
        """One step towards that. Each must commit before the next."""

    def begin(self, connection: sa.Connection, *, write: bool) -> None:
        """Writers go one at a time, so what a transaction has read stays true until it commits."""

    def ring(self, topics: Collection[str]) -> None:
        """Called after a commit. Never fails: a missed ring only delays, until the next tick."""

    def listen(self) -> Listener: ...

    def dispatch(self, tx: Tx, request: Request) -> None:
        """Hand a ready request to the workers, if there are any, in the same transaction."""

    def lead(self) -> bool:
        """Try to become, or stay, the one run. Ask again within each lease, if there is one."""

    def is_led(self) -> bool:
        """Is a run alive, here or elsewhere?"""

    def explain(self, error: Exception) -> LedgerError: ...

    def hang_up(self) -> None:
        """From any thread: make every call that is waiting for the database fail."""

    def close(self) -> None: ...
