"""Keeps one bad event from stopping a chat."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from connector.errors import LedgerError

_PAST_A_LIMIT = "54"  # PostgreSQL's class for a value that is too large, say for an index


class BadEvent(Exception):
    """Taking in an event failed, through something in the event. Its transaction is undone."""

    def __init__(self, event: object, cause: BaseException) -> None:
        super().__init__(f"{type(cause).__name__}: {cause}"[:200])
        self.event = event


@contextmanager
def blaming(event: object) -> Iterator[None]:
    """Turn any error into a `BadEvent`, unless it is the ledger itself that fails."""
    try:
        yield
    except LedgerError:
        raise
    except sa.exc.DBAPIError as error:
        too_large = (getattr(error.orig, "sqlstate", None) or "").startswith(_PAST_A_LIMIT)
        if too_large or isinstance(error, sa.exc.DataError | sa.exc.IntegrityError):
            raise BadEvent(event, error.orig or error) from error
        raise
    except Exception as error:
        raise BadEvent(event, getattr(error, "orig", None) or error) from error
