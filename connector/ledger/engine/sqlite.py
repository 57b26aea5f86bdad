"""The ledger as one file, for one host."""

import fcntl
import os
import sqlite3
from collections.abc import Collection
from pathlib import Path

import sqlalchemy as sa
import tenacity

from connector.errors import LedgerError, UsageError
from connector.ledger.engine import wakeups
from connector.ledger.engine.database import DatabaseDown, Listener, NoLedger
from connector.ledger.engine.transaction import Dispatcher, Tx
from connector.rules.request import Request

_BUSY_SECONDS = 30


class InProcess:
    """The `Dispatcher` of a SQLite ledger. The run reads its work list, so nothing is carried."""

    def dispatch(self, tx: Tx, request: Request) -> None:
        pass

    def workers(self, tx: Tx) -> None:
        return None

    def is_current(self, tx: Tx) -> bool:
        return True

    def upgrade(self, tx: Tx) -> None:
        pass


class Sqlite:
    dispatcher: Dispatcher = InProcess()
    lease: float | None = None

    def __init__(self, path: Path, *, create: bool) -> None:
        self.path = path
        self.name = str(path)
        self._pipes = self._beside("bells")
        self._lock: int | None = None
        self._prepare(create)
        self.engine = sa.create_engine(
            "sqlite://", creator=self._connect, poolclass=sa.QueuePool, hide_parameters=True
        )

    def _beside(self, suffix: str) -> Path:
        return self.path.with_name(f"{self.path.name}.{suffix}")

    def _prepare(self, create: bool) -> None:
        """Create the file, unless a witness file beside it shows that it has been lost."""
        witness = self._beside("made")
        try:
            witnessed = witness.exists()
            if not (self.path.exists() and self.path.stat().st_size):
                if witnessed:
                    raise LedgerError(
                        f"The ledger {self.path} is missing or empty, though there was one. "
                        f"Restore it from a backup, or delete {witness} to start afresh."
                    )
                if not create:
                    raise NoLedger(f"There is no ledger at {self.path} yet.")
                self._create()
            if create and not witnessed:
                witness.touch()
        except OSError as error:
            raise UsageError(
                f"Cannot use {self.path.parent} for the state: {error.strerror}. "
                "Make it a folder that you can write to, or choose another with --state-dir."
            ) from error
        except sqlite3.Error as error:
            raise self.explain(error) from error

    def _create(self) -> None:
        """Make the file in WAL mode, then link it into place: two at once cannot both switch."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not any(self.path.parent.iterdir()):  # a folder with other things in it is not ours
            self.path.parent.chmod(0o700)
        draft = self._beside(f"{os.getpid()}.new")
        draft.touch(mode=0o600)
        try:
            connection = sqlite3.connect(draft)
            connection.execute("PRAGMA journal_mode=WAL")
            connection.close()
            self.path.hardlink_to(draft)
        except FileExistsError:
            pass
        finally:
            draft.unlink()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.execute("PRAGMA journal_mode=WAL")  # a restored backup may be in another
        connection.execute("PRAGMA synchronous=FULL")
        connection.execute("PRAGMA secure_delete=ON")  # what retention removes leaves the file
        connection.execute("PRAGMA fullfsync=ON")  # macOS's plain fsync stops at the drive's cache
        return connection

    def begin(self, connection: sa.Connection, *, write: bool) -> None:
        if not write or self._lock is not None:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            return
        # SQLite's own wait slows to ten tries a second, which seldom find a gap in a busy leader.
        connection.exec_driver_sql("PRAGMA busy_timeout=1").close()
        try:
            tenacity.Retrying(
                retry=tenacity.retry_if_exception(_is_busy),
                stop=tenacity.stop_after_delay(_BUSY_SECONDS),
                reraise=True,
            )(connection.exec_driver_sql, "BEGIN IMMEDIATE")
        finally:
            connection.exec_driver_sql(f"PRAGMA busy_timeout={_BUSY_SECONDS * 1000}").close()

    def notify(self, topics: Collection[str]) -> None:
        wakeups.notify(self._pipes, topics)

    def listen(self) -> Listener:
        try:
            return wakeups.Pipe(self._pipes)
        except OSError as error:
            raise self.explain(error) from error

    # `has_leader` holds the lock too, for an instant.
    @tenacity.retry(
        retry=tenacity.retry_if_not_result(bool),
        stop=tenacity.stop_after_attempt(10),
        wait=tenacity.wait_fixed(0.02),
        retry_error_callback=lambda _: False,
    )
    def try_lead(self) -> bool:
        if self._lock is None:
            self._lock = self._try_lock(fcntl.LOCK_EX)
        return self._lock is not None

    def has_leader(self) -> bool:
        probe = self._try_lock(fcntl.LOCK_SH)
        if probe is not None:
            os.close(probe)
        return probe is None

    def _try_lock(self, mode: int) -> int | None:
        try:
            descriptor = os.open(self._beside("lock"), os.O_RDONLY | os.O_CREAT, 0o600)
        except OSError as error:
            raise self.explain(error) from error
        try:
            fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return None
        return descriptor

    def explain(self, error: Exception) -> LedgerError:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            fix = "It is damaged, and was left as it is. Restore it from a backup."
        elif _is_busy(error):
            fix = "Another program is holding it; close that program."
        elif code.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM")):
            fix = "Check that you can write to it and to its folder."
        elif code == "SQLITE_ERROR":
            fix = "It is damaged, or is not a connector's. Restore it from a backup."
        else:
            fix = "Check that its disk is not full. What was stored is safe."
            if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                return DatabaseDown(f"Cannot use the ledger {self.path}: {error}. {fix}")
        return LedgerError(f"Cannot use the ledger {self.path}: {error}. {fix}")

    def hang_up(self) -> None:
        """Nothing to do: SQLite never waits without end."""

    def close(self) -> None:
        self.engine.dispose()
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None


def _is_busy(error: BaseException) -> bool:
    return getattr(getattr(error, "orig", error), "sqlite_errorname", "").startswith("SQLITE_BUSY")
