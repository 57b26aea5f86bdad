"""Transactions that wait out the database's absence, and still happen exactly once."""

import itertools
import secrets
import threading
from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

import sqlalchemy as sa
import structlog

from connector.errors import AlreadyRunning, LedgerError
from connector.ledger import runs
from connector.ledger.database import Away
from connector.ledger.schema import receipts
from connector.ledger.store import Ledger
from connector.ledger.transaction import Tx

log = structlog.get_logger()

T = TypeVar("T")

_PAUSES = (0.0, 0.1, 0.2)  # seconds before the first tries after a failure
_LONGEST_PAUSE = 0.5
_KEEP_RECEIPTS = timedelta(days=30)

_OWN = receipts.c.writer == sa.bindparam("whose")
_LATEST = sa.select(receipts.c.serial).where(_OWN)
_SIGN = sa.update(receipts).where(_OWN)


class Deposed(LedgerError):
    exit_code = AlreadyRunning.exit_code


class Patient:
    """Its methods block. Only one thread may write."""

    def __init__(self, ledger: Ledger) -> None:
        self.run_id: int | None = None  # set in a run that could lose its lock
        self._ledger = ledger
        self._writer = secrets.token_hex(8)
        self._serials = itertools.count()
        self._away = False
        self._given_up = threading.Event()

    def read(self, query: Callable[[Tx], T]) -> T:
        def once() -> T:
            with self._ledger.read() as tx:
                return query(tx)

        return self.persist(once)

    def write(self, change: Callable[[Tx], T]) -> T:
        serial = next(self._serials)
        in_doubt: tuple[Tx, T] | None = None

        def once() -> T:
            nonlocal in_doubt
            with self._ledger.write() as tx:
                # Writers go one at a time, so by now the try in doubt has ended, one way or other.
                if not (in_doubt and tx.execute(_LATEST, whose=self._writer).scalar() == serial):
                    self._fence(tx)
                    result = change(tx)
                    self._sign(tx, serial)
                    in_doubt = (tx, result)
                    return result
            committed, result = in_doubt
            self._ledger.announce(committed)
            return result

        return self.persist(once)

    def confirm_lead(self) -> None:
        def once() -> None:
            held = self._ledger.database.lead()
            with self._ledger.read() as tx:
                self._fence(tx)
            if not held:  # by a standby that has yet to start, or by a dead session of our own
                raise Away("This run has lost its lock, and is trying to get it back.")

        self.persist(once)

    def give_up(self) -> None:
        self._given_up.set()
        self._ledger.database.hang_up()

    def _sign(self, tx: Tx, serial: int) -> None:
        if self._ledger.database.lease is None:
            return
        if not tx.execute(_SIGN, whose=self._writer, serial=serial, at=tx.now).rowcount:
            tx.execute(sa.delete(receipts).where(receipts.c.at < tx.now - _KEEP_RECEIPTS))
            tx.execute(sa.insert(receipts), writer=self._writer, serial=serial, at=tx.now)

    def _fence(self, tx: Tx) -> None:
        if self.run_id not in (None, tx.run.id) and (other := runs.latest_process(tx)):
            raise Deposed(
                f"Another connector (process {other.pid} on {other.host}) took over while this "
                "one was out of touch. Start this one with --standby to have it wait its turn."
            )

    def persist(self, call: Callable[[], T]) -> T:
        pauses = itertools.chain(_PAUSES, itertools.repeat(_LONGEST_PAUSE))
        while not (self._given_up.is_set() and self._ledger.database.lease):
            try:
                result = call()
            except Away as error:
                if not self._away and not self._given_up.is_set():
                    log.warning("waiting for the database", why=str(error))
                self._away = True
                self._given_up.wait(next(pauses))
            else:
                if self._away:
                    log.info("the database is back")
                self._away = False
                return result
        raise Away(f"Gave up waiting for {self._ledger.database.name}. What was stored is safe.")
