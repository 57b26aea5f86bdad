"""What to make of a call to a chat that failed."""

import random

import structlog

from connector.errors import LedgerError, first_of
from connector.ports import ChatError, SignInRefused, Unavailable

log = structlog.get_logger()

CALL_DEADLINE = 300.0  # seconds, for a call that its adapter has given no shorter one
_AFTER_REFUSED_SIGN_IN = 300.0
_LONGEST_RETRY_AFTER = 3600.0


def as_chat_error(error: BaseException) -> ChatError:
    """Classify an error. One that the adapter did not foresee is retried, so nothing is lost."""
    error = first_of(error)
    if isinstance(error, ChatError):
        return error
    if isinstance(error, LedgerError):
        raise error
    if isinstance(error, TimeoutError):
        return Unavailable("the chat did not answer in time")
    log.debug("unexpected fault in a chat adapter", exc_info=error)
    return Unavailable(f"unexpected {type(error).__name__}: {error}")


def pause_after(error: ChatError, failures: int, *, longest: float) -> float:
    """Seconds to wait, after that many failures in a row."""
    if isinstance(error, SignInRefused):
        return _AFTER_REFUSED_SIGN_IN
    if isinstance(error, Unavailable) and error.retry_after:
        return min(error.retry_after, _LONGEST_RETRY_AFTER)
    return min(0.25 * (1 << min(failures, 20)), longest) * random.uniform(0.75, 1)
