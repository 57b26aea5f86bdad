"""What people can have an agent do besides answering, and what the operator lets them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum


class Control(StrEnum):
    """Something that an agent's plug-in may declare that it can do."""

    STEER = "steer"  # take further words into a running turn
    MODEL = "model"  # list its models, and use the one in `Turn.options`
    COMPACT = "compact"  # shorten its transcript
    PLAN = "plan"  # change nothing while `Turn.planning`
    COMMANDS = "commands"  # run a project's own command or skill


@dataclass(frozen=True, slots=True)
class Controls:
    """Those of one channel's agent."""

    can: Sequence[str] = ()  # of `Control`
    model: str | None = None  # the configured one
    models: Sequence[str] = ()  # that a thread may choose; if empty, all that the agent lists
    commands: Sequence[str] = ()  # the project's own that may be run, without their slash


@dataclass(frozen=True, slots=True)
class Errand:
    """What a turn is for, if it is not for answering its prompt."""

    control: Control  # MODEL to list the models, COMPACT, or COMMANDS to run `name`
    name: str = ""
    arguments: str = ""
