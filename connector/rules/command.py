"""The commands that people can give in chat: how each is written, and what `help` says of it."""

import re
from dataclasses import dataclass

from connector.rules.controls import Controls
from connector.rules.question import plain
from connector.rules.request import Request


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    summary: str
    argument: str = ""  # a pattern for what may follow the name; it may always be left out
    usage: str = ""  # that argument, as `help` shows it
    read_only: bool = False  # so anyone may give it, even in a thread locked to someone else
    expires: bool = True  # one from long before this run is closed, as a request would be
    needs_no_mention: bool = False  # in a thread where work runs or waits
    queued: bool = False  # it needs the thread's folder, so it waits its turn and runs there
    publishes: bool = False  # so it is for `approvers`, where there are any


COMMANDS = (
    Command("status", "what I am doing in this thread", read_only=True, needs_no_mention=True),
    # The turn that a stop refers to may be older still than the stop.
    Command(
        "stop",
        "end the work in progress here, and drop what waits behind it",
        expires=False,
        needs_no_mention=True,
    ),
    Command("retry", "take up again your last request here that got no answer"),
    Command("new", "forget this thread's conversation"),
    Command(
        "1on1",
        "lock this thread to you, and work with your own credentials; `off` unlocks it",
        argument="off",
        usage="off",
    ),
    Command("diff", "all that has changed in this thread", queued=True),
    Command("push", "push this thread's branch", queued=True, publishes=True),
    Command("pr", "push it, and open a pull request", queued=True, publishes=True),
    Command("help", "this list", read_only=True),
)


@dataclass(frozen=True, slots=True)
class Invocation:
    command: Command
    argument: str


def read_command(text: str) -> Invocation | None:
    """The command that the whole message is, if any: "stop using tabs" is a request."""
    name, _, argument = plain(text).removeprefix("/").partition(" ")
    for command in COMMANDS:
        if command.name == name and (not argument or re.fullmatch(command.argument, argument)):
            return Invocation(command, argument)
    return None


def queued_command(request: Request) -> Command | None:
    """The command that this request is, if it is one that runs in place of a turn."""
    invocation = None if request.scheduled else read_command(request.text)
    return invocation.command if invocation and invocation.command.queued else None


def is_command(text: str, controls: Controls) -> bool:
    return read_command(text) is not None


def help_text() -> str:
    lines = [f"- `{c.name}{c.usage and f' [{c.usage}]'}`: {c.summary}" for c in COMMANDS]
    return "Alone in a message, these are commands:\n\n" + "\n".join(lines)
