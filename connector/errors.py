"""Failures that end a command. Each message names the cause and the fix."""


class ConnectorError(Exception):
    exit_code = 1


class UsageError(ConnectorError):
    """Wrong usage or configuration: running the command again will not help."""

    exit_code = 2


class NotRunning(ConnectorError):
    exit_code = 3


class AlreadyRunning(ConnectorError):
    exit_code = 4


class LedgerError(ConnectorError):
    """The ledger cannot be read or written. Nothing is known to be stored."""


def first_of(error: BaseException) -> BaseException:
    """What went wrong, without the task groups that it has passed through."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
