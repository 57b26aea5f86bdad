"""The commands that people can give in chat: how each is written, and what `help` says of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from connector.rules.controls import Control, Controls, Errand
from connector.rules.naming import names_people
from connector.rules.question import plain
from connector.rules.request import Request
from connector.rules.wording import code


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    summary: str
    argument: str = ""  # a pattern for what may follow the name; it may always be left out
    usage: str = ""  # that argument, as `help` shows it
    read_only: bool = False  # it leaves the thread as it is, so it works in another's 1on1 too
    expires: bool = True  # one from long before this run is closed, as a request would be
    needs_no_mention: bool = False  # in a thread where work runs or waits
    queued: bool = False  # it needs the thread's folder, so it waits its turn and runs there
    publishes: bool = False  # so it is for `approvers`, where there are any
    needs: Control | None = None  # of the agent
    for_admins: bool = False  # its argument is people, as they were typed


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
    Command(
        "model",
        "list the models, or choose one for this thread",
        argument=r"\S{1,100}",
        usage="NAME",
        queued=True,  # unless the list is known already
        needs=Control.MODEL,
    ),
    Command("cost", "what this thread and you have spent", read_only=True),
    Command("compact", "shorten my memory of this thread", needs=Control.COMPACT),
    Command(
        "plan",
        "change nothing here until my plan is approved; `off` ends that",
        argument="on|off",
        usage="off",
        needs=Control.PLAN,
    ),
    Command("diff", "all that has changed in this thread", queued=True),
    Command("push", "push this thread's branch", queued=True, publishes=True),
    Command("pr", "push it, and open a pull request", queued=True, publishes=True),
    Command("allow", "let someone ask me", usage="@PERSON", read_only=True, for_admins=True),
    Command("disallow", "take that back", usage="@PERSON", read_only=True, for_admins=True),
    Command("help", "this list", read_only=True),
)
PROJECTS_OWN = Command("/NAME", "run one of the project's own commands", needs=Control.COMMANDS)

_SLASH_COMMAND = re.compile(r"/(\w[\w:.-]{0,99})(?:\s+(.*))?", re.DOTALL)
# In a command's arguments, the agent programs would send the file of an `@path` to the model, and
# run a !`command`, both unasked.
_FILE_REFERENCE = re.compile(r"(?<![A-Za-z0-9])@")
_SHELL_LINE = re.compile(r"(?<=!)(?=`)|(?<=`)(?=!)")


@dataclass(frozen=True, slots=True)
class Invocation:
    command: Command
    argument: str


def read_command(text: str) -> Invocation | None:
    """The command that the whole message is, if any: "stop using tabs" is a request."""
    name, _, argument = plain(text).removeprefix("/").partition(" ")
    for command in COMMANDS:
        if command.name == name and command.for_admins:
            people = " ".join(text.split()[1:]).rstrip(".!")
            return Invocation(command, people) if not people or names_people(people) else None
        if command.name == name and (not argument or re.fullmatch(command.argument, argument)):
            return Invocation(command, argument)
    if not argument and _SLASH_COMMAND.fullmatch(plain(text)):
        return Invocation(PROJECTS_OWN, name)
    return None


def read_any_command(text: str, controls: Controls) -> Invocation | None:
    """As `read_command`, but also one of the project's own that has arguments."""
    if invocation := read_command(text):
        return invocation
    typed = _SLASH_COMMAND.fullmatch(text.strip())
    name = typed[1].casefold() if typed else ""
    return Invocation(PROJECTS_OWN, name) if _listed_as(name, controls) else None


def errand_of(request: Request, controls: Controls) -> Errand | None:
    """What the request wants of the agent, if it is a command that the agent has a part in."""
    automatic = request.scheduled or request.from_bot
    if automatic or not (invocation := read_any_command(request.text, controls)):
        return None
    needs = invocation.command.needs
    if needs in (Control.MODEL, Control.COMPACT):
        return Errand(needs, arguments=invocation.argument)
    if needs is Control.COMMANDS and (name := _listed_as(invocation.argument, controls)):
        typed = "".join(request.text.split(maxsplit=1)[1:]).strip()
        inert = _FILE_REFERENCE.sub("\N{FULLWIDTH COMMERCIAL AT}", _SHELL_LINE.sub(" ", typed))
        return Errand(needs, name, inert)
    return None


def _listed_as(name: str, controls: Controls) -> str | None:
    return next((each for each in controls.commands if name and each.casefold() == name), None)


def queued_command(request: Request) -> Command | None:
    """The command that this request is, if it is one that runs in place of a turn."""
    invocation = None if request.scheduled else read_command(request.text)
    return invocation.command if invocation and invocation.command.queued else None


def is_command(text: str, controls: Controls) -> bool:
    return read_any_command(text, controls) is not None


def help_text(projects_own: Sequence[str] = (), *, to_an_admin: bool = False) -> str:
    shown = [each for each in COMMANDS if to_an_admin or not each.for_admins]
    lines = [f"- `{c.name}{c.usage and f' [{c.usage}]'}`: {c.summary}" for c in shown]
    if projects_own:
        names = ", ".join(code(f"/{name}") for name in projects_own)
        lines.append(f"- {names}: {PROJECTS_OWN.summary}")
    return "Alone in a message, these are commands:\n\n" + "\n".join(lines)
