"""What the pipeline asks of an agent, and the abilities that an agent may add."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from connector.ports.finding import Finding
from connector.rules.outcome import Outcome, Transcript, Usage
from connector.rules.question import Decision, Question


class Turn(Protocol):
    """One attempt at one request, as its agent sees it."""

    @property
    def prompt(self) -> str:
        """Starts with our words, never the chat's, and ends with the request's own text."""

    @property
    def line(self) -> Mapping[str, Any]:
        """The request line."""

    @property
    def thread_id(self) -> int:
        """The ledger's number for the thread: unique across chats, and safe in a file name."""

    @property
    def transcript(self) -> Transcript | None:
        """The one to resume, or None to start one."""

    @property
    def credentials(self) -> Mapping[str, str] | None:
        """A person's own variables. Where these are given, no shared login may be reachable."""

    @property
    def folder(self) -> Path:
        """Holds the files that the prompt names. The agent may read and write it unasked."""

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

    def spent(self, usage: Usage) -> None:
        """All that this attempt has used so far. It counts if the turn is cancelled."""

    async def ask(self, question: Question) -> Decision:
        """Ask the thread and wait. Silence is a refusal. Cancelling withdraws the question."""


class Agent(Protocol):
    keeps_transcripts: bool  # if not, each prompt quotes the whole thread

    async def take_turn(self, turn: Turn) -> Outcome:
        """Do the work. Cancelling it ends the agent and its tools within two seconds."""

    async def check(self) -> list[Finding]:
        """Is the program there, and signed in? Costs no tokens and changes nothing."""

    async def aclose(self) -> None: ...
