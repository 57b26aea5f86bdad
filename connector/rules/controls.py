"""What people can have an agent do besides answering, and what the operator lets them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from connector.rules.thread import Thread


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
    """What a turn is for, if it is not for answering its prompt.

    MODEL: call `Turn.offer_models`, and answer with no text. No transcript is given or kept.
    COMPACT: compact the transcript, and answer with no text, or else with why that was not done.
    COMMANDS: run the project's command `name`, and answer as usual.
    """

    control: Control
    name: str = ""
    arguments: str = ""


def model_choices(thread: Thread, agent: str, controls: Controls) -> list[str] | None:
    """The models that the thread may choose from, or None if its agent has yet to be asked."""
    if controls.models:
        return [*controls.models]
    if (offered := (thread.models or {}).get(agent)) is None:
        return None
    return [*dict.fromkeys([*offered, *filter(None, [controls.model])])]


def options_in_force(thread: Thread, agent: str, controls: Controls) -> dict[str, str]:
    """The thread's options, without a model that it may no longer choose."""
    options, choices = dict(thread.options or {}), model_choices(thread, agent, controls)
    if "model" in options and options["model"] not in (choices or ()):
        del options["model"]
        # A resumed transcript may keep its last model unless it is given another.
        if replacement := controls.model or next(iter(choices or ()), None):
            options["model"] = replacement
    return options


def is_planning(thread: Thread) -> bool:
    return (thread.options or {}).get("plan") == "on"
