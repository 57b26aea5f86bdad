"""What differs between SQLite and PostgreSQL."""

from collections.abc import Collection
from typing import Protocol

import sqlalchemy as sa

from connector.errors import LedgerError
from connector.ledger.transaction import Tx
from connector.rules.request import Request


class NoLedger(LedgerError):
    """There is none yet, and the caller did not want one made."""


class Listener(Protocol):
    """Hears every topic that is rung after it was made, by this process or another."""

    def fileno(self) -> int:
        """Readable when there is something to drain."""

    def drain(self) -> set[str]: ...

    def close(self) -> None: ...


class Database(Protocol):
    engine: sa.Engine
    name: str  # for messages: no password

    def begin(self, connection: sa.Connection, *, write: bool) -> None:
        """Writers go one at a time, so what a transaction has read stays true until it commits."""

    def ring(self, topics: Collection[str]) -> None:
        """Called after a commit. Never fails: a missed ring only delays, until the next tick."""

    def listen(self) -> Listener: ...

    def dispatch(self, tx: Tx, request: Request) -> None:
        """Hand a ready request to the workers, if there are any, in the same transaction."""

    def lead(self) -> bool:
        """Try to become the one run. It lasts until `close`, or until the process dies."""

    def is_led(self) -> bool:
        """Is a run alive, here or elsewhere?"""

    def explain(self, error: Exception) -> LedgerError: ...

    def close(self) -> None: ...
