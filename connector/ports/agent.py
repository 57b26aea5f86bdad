"""What the pipeline asks of an agent, and the abilities that an agent may add."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from connector.ports.finding import Finding
from connector.rules.answer import Todo
from connector.rules.controls import Errand
from connector.rules.outcome import Outcome, Transcript, Usage
from connector.rules.question import Decision, Question
from connector.system.launcher import Workspace
from connector.system.sandbox.command import Command


class Inbox(Protocol):
    """Where an agent with `Control.STEER` takes further words while it works."""

    async def put(self, key: str, text: str) -> None:
        """Show this to the model at its next step, if there is one. `key` is a UUID."""

    async def take_back(self, key: str) -> bool:
        """Keep it from the model after all. Returns False if it is too late for that."""


class Turn(Protocol):
    """One attempt at one request, as its agent sees it."""

    @property
    def prompt(self) -> str:
        """What to tell the model: our own words first, and the request's text last."""

    @property
    def line(self) -> Mapping[str, Any]:
        """The request, as the JSON object that `connector requests --json` prints."""

    @property
    def thread_id(self) -> int:
        """The ledger's number for the thread: unique across chats, and safe in a file name."""

    @property
    def transcript(self) -> Transcript | None:
        """The transcript to resume, or None to start one."""

    @property
    def credentials(self) -> Mapping[str, str] | None:
        """A person's own variables. Where these are given, no shared login may be reachable."""

    @property
    def folder(self) -> Path:
        """The request's folder, with the files that the prompt names. Open to the agent unasked."""

    @property
    def workspace(self) -> Workspace:
        """Where to work, which may be the thread's own worktree. `Launcher.spawn` takes it."""

    @property
    def options(self) -> Mapping[str, str]:
        """What the thread has chosen for itself, such as a "model". See `TakesOptions`."""

    @property
    def planning(self) -> bool:
        """Whether the agent must change nothing. It ends when `Question.about_plan` is granted."""

    @property
    def errand(self) -> Errand | None:
        """What to do in place of answering. Only for a `Control` that the plug-in declares."""

    @property
    def max_output(self) -> int:
        """Bytes of answer past which the agent is ended."""

    @property
    def max_cost(self) -> float | None:
        """US dollars that this attempt may spend."""

    async def remember(self, transcript: Transcript) -> None:
        """Store a new transcript's id, before the prompt goes in, so that a crash can resume it."""

    def show(self, text: str, tool: str | None = None) -> None:
        """Replace the draft: the whole answer so far, and what the agent is doing. Cheap."""

    def show_todos(self, todos: Sequence[Todo]) -> None:
        """Replace the to-do list in the draft."""

    async def offer_models(self, names: Sequence[str]) -> None:
        """Report the models that `options` may name. Do it at each start, if that is cheap."""

    def spent(self, usage: Usage, *, goes_on: bool = False) -> None:
        """Report this attempt's total so far, which counts even if the turn is cancelled.

        Do it after each call to the model. If that call `goes_on` to another, a cap that is used up
        ends the turn at once. Otherwise the agent gets a moment to hand over its answer.
        """

    async def ask(self, question: Question) -> Decision:
        """Ask the thread and wait. Silence is a refusal. Cancelling withdraws the question."""

    def steering(self, inbox: Inbox) -> AbstractAsyncContextManager[None]:
        """Meanwhile, have whatever the asker adds, edits or deletes put into `inbox`."""

    def heard(self, key: str) -> None:
        """Report, inside `steering`, that the model has seen it. If not, it gets its own turn."""


class Agent(Protocol):
    keeps_transcripts: bool  # if not, each prompt quotes the whole thread

    async def take_turn(self, turn: Turn) -> Outcome:
        """Do the work. Cancelling it ends the agent and its tools within two seconds."""

    async def check(self) -> list[Finding]:
        """Is the program there, and signed in? Costs no tokens and changes nothing."""

    async def aclose(self) -> None: ...


@runtime_checkable
class TakesOptions(Protocol):
    """The ability to follow a thread's own choices, which it finds in `Turn.options`."""

    option_names: frozenset[str]  # those that it follows; it ignores any other


@runtime_checkable
class WarmsUp(Protocol):
    """The ability to load at the start what would otherwise make the first turn slow."""

    async def warm_up(self) -> None: ...


@runtime_checkable
class Forks(Protocol):
    """The ability to open a copy of a conversation at a terminal, for `connector resume`."""

    def fork_command(self, thread_id: int, transcript: Transcript, workspace: Workspace) -> Command:
        """Build the command with `Launcher.for_terminal`. Raises `UsageError` if there is none."""


class WorkspaceProvider(Protocol):
    """Decides where turns work. Only the pipeline uses it."""

    @property
    def workdir(self) -> Path:
        """The configured folder, which belongs to no thread."""

    def enter(
        self, turn: Turn, left_branch: str | None = None
    ) -> AbstractAsyncContextManager[Workspace]:
        """Prepare the turn's workspace and keep it meanwhile. Raises `LaunchFailed`.

        `left_branch` is the branch that the thread had on another host.
        """
