"""Commands in chat."""

from enum import StrEnum

from connector.rules.question import plain


class Command(StrEnum):
    HELP = "help"
    STATUS = "status"
    STOP = "stop"
    NEW = "new"
    LOCK = "1on1"
    UNLOCK = "1on1 off"


_BY_NAME = {command.value: command for command in Command}


def read_command(text: str) -> Command | None:
    """A command is the whole message: "stop using tabs" is a request."""
    return _BY_NAME.get(plain(text).removeprefix("/"))
