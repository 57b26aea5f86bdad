"""Transactions that wait out an outage or a full disk, and still happen exactly once."""

import itertools
import secrets
import threading
from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

import sqlalchemy as sa
import structlog
import tenacity

from connector.errors import AlreadyRunning, LedgerError
from connector.ledger.engine.database import DatabaseDown
from connector.ledger.engine.ledger import Ledger
from connector.ledger.engine.transaction import Tx
from connector.ledger.schema import receipts
from connector.ledger.tables import runs
from connector.rules.ids import RunId

log = structlog.get_logger()

T = TypeVar("T")

_KEEP_RECEIPTS = timedelta(days=30)


class LostLeadership(LedgerError):
    exit_code = AlreadyRunning.exit_code


class Retrying:
    """Its methods block. Only one thread may write."""

    def __init__(self, ledger: Ledger) -> None:
        self.run_id: RunId | None = None  # a leader's fencing token
        self._ledger = ledger
        self._writer = secrets.token_hex(8)
        self._serials = itertools.count()
        self._down = False
        self._given_up = threading.Event()

    def read(self, query: Callable[[Tx], T]) -> T:
        return self.retry_while_down(lambda: self._ledger.run_read(query))

    def write(self, change: Callable[[Tx], T]) -> T:
        """Commit with a receipt, which tells after a broken connection whether it went through."""
        if not self._ledger.database.lease:  # a file has no connection to break
            return self.retry_while_down(lambda: self._ledger.run_write(change))
        serial = next(self._serials)
        in_doubt: tuple[Tx, T] | None = None

        def once() -> T:
            nonlocal in_doubt
            with self._ledger.write() as tx:
                # Writers go one at a time, so by now the try in doubt has ended, one way or other.
                if not (in_doubt and self._latest_receipt(tx) == serial):
                    self._check_fence(tx)
                    result = change(tx)
                    self._write_receipt(tx, serial)
                    in_doubt = (tx, result)
                    return result
            committed, result = in_doubt
            self._ledger.announce(committed)
            return result

        return self.retry_while_down(once)

    def confirm_leadership(self) -> None:
        def once() -> None:
            held = self._ledger.database.try_lead()
            self._ledger.run_read(self._check_fence)
            if not held:  # a standby that has yet to start has it, or a dead session of our own
                raise DatabaseDown("This run has lost its lock, and is trying to get it back.")

        self.retry_while_down(once)

    def give_up(self) -> None:
        self._given_up.set()
        self._ledger.database.hang_up()

    def retry_while_down(self, call: Callable[[], T]) -> T:
        for attempt in tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(DatabaseDown),
            wait=tenacity.wait_incrementing(start=0, increment=0.1, max=0.5),
            before_sleep=self._report_outage,
            sleep=tenacity.sleep_using_event(self._given_up),
        ):
            if self._given_up.is_set():
                name = self._ledger.database.name
                raise DatabaseDown(f"Gave up waiting for {name}. What was stored is safe.")
            with attempt:
                result = call()
        if self._down:
            log.info("the database is back")
        self._down = False
        return result

    def _report_outage(self, state: tenacity.RetryCallState) -> None:
        if state.outcome and not self._down and not self._given_up.is_set():
            log.warning("waiting for the database", why=str(state.outcome.exception()))
        self._down = True

    def _latest_receipt(self, tx: Tx) -> int | None:
        own = sa.select(receipts.c.serial).where(receipts.c.writer == self._writer)
        return tx.execute(own).scalar()

    def _write_receipt(self, tx: Tx, serial: int) -> None:
        own = sa.update(receipts).where(receipts.c.writer == self._writer)
        if not tx.execute(own, serial=serial, at=tx.now).rowcount:
            tx.execute(sa.delete(receipts).where(receipts.c.at < tx.now - _KEEP_RECEIPTS))
            tx.execute(sa.insert(receipts), writer=self._writer, serial=serial, at=tx.now)

    def _check_fence(self, tx: Tx) -> None:
        if self.run_id not in (None, tx.run.id) and (other := runs.latest_process(tx)):
            raise LostLeadership(
                f"Another connector (process {other.pid} on {other.host}) took over while this "
                "one was out of touch. Start this one with --standby to have it wait its turn."
            )
