"""An agent that a test steers, and a turn that records what an agent does with it."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from connector.ports import (
    Answer,
    Control,
    Decision,
    Errand,
    Finding,
    Inbox,
    Outcome,
    Question,
    Todo,
    Transcript,
    Turn,
    Usage,
    Workspace,
)

T = TypeVar("T")


@dataclass
class FakeTurn:
    """A `Turn` in memory. The agent works in `workdir`, or else in the request's `folder`."""

    text: str
    folder: Path
    transcript: Transcript | None = None
    credentials: Mapping[str, str] | None = None
    thread_id: int = 1
    max_output: int = 10_000_000
    max_cost: float | None = None
    workdir: Path | None = None
    options: Mapping[str, str] = field(default_factory=dict)
    header: str = "Ana wrote:\n"
    decisions: list[Decision] = field(default_factory=list)  # in order; after the last, `ask` waits
    planning: bool = False
    errand: Errand | None = None

    def __post_init__(self) -> None:
        (self.folder / "out").mkdir(parents=True, exist_ok=True)
        self.remembered: Transcript | None = None
        self.usage: Usage | None = None
        self.drafts: list[str] = []
        self.tools: list[str] = []
        self.questions: list[Question] = []
        self.withdrawn: list[Question] = []
        self.todos: Sequence[Todo] = ()
        self.models: Sequence[str] = ()
        self.inbox: Inbox | None = None  # for the test to put words in
        self.heard_keys: list[str] = []
        self._changed = asyncio.Event()

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.workdir or self.folder, self.folder)

    @property
    def prompt(self) -> str:
        return self.header + self.text

    @property
    def line(self) -> Mapping[str, Any]:
        return {"type": "request", "id": 17, "sender": "ana", "text": self.text, "attempt": 1}

    async def remember(self, transcript: Transcript) -> None:
        self.remembered = transcript
        self._changed.set()

    def show(self, text: str, tool: str | None = None) -> None:
        self.drafts.append(text)
        if tool:
            self.tools.append(tool)
        self._changed.set()

    def show_todos(self, todos: Sequence[Todo]) -> None:
        self.todos = todos

    async def offer_models(self, names: Sequence[str]) -> None:
        self.models = names

    def spent(self, usage: Usage, *, goes_on: bool = False) -> None:
        self.usage = usage
        self._changed.set()

    async def ask(self, question: Question) -> Decision:
        self.questions.append(question)
        self._changed.set()
        if self.decisions:
            decision = self.decisions.pop(0)
            self.planning &= not (question.is_plan and decision.granted)
            return decision
        try:
            return await asyncio.Future[Decision]()
        finally:
            self.withdrawn.append(question)

    @asynccontextmanager
    async def steering(self, inbox: Inbox) -> AsyncIterator[None]:
        self.inbox = inbox
        self._changed.set()
        yield
        self.inbox = None

    def heard(self, key: str) -> None:
        self.heard_keys.append(key)
        self._changed.set()

    async def until(self, condition: Callable[[], T]) -> T:
        """Wait until `condition()` is true after the agent has shown or asked something."""
        async with asyncio.timeout(60):
            while not (value := condition()):
                self._changed.clear()
                await self._changed.wait()
        return value


class Call:
    """One `take_turn` of a `FakeAgent`, which the test may end. It is also the turn's `Inbox`."""

    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.prompt = turn.prompt
        self.transcript = turn.transcript
        self.text: str = turn.line["text"]
        self.outcome: asyncio.Future[Outcome] = asyncio.Future()
        self.unseen: dict[str, str] = {}  # steered in, by key
        self.seen: list[str] = []

    async def put(self, key: str, text: str) -> None:
        self.unseen[key] = text

    async def take_back(self, key: str) -> bool:
        return self.unseen.pop(key, None) is not None

    def step(self) -> None:
        """Let the model see what was steered in."""
        for key in [*self.unseen]:
            self.seen.append(self.unseen.pop(key))
            self.turn.heard(key)

    def end(self, outcome: Outcome | str) -> None:
        self.outcome.set_result(Answer(outcome) if isinstance(outcome, str) else outcome)

    @property
    def cancelled(self) -> bool:
        return self.outcome.cancelled()


class FakeAgent:
    """Answers "re: …" at once. A request that starts with "slow" waits for `Call.end`."""

    keeps_transcripts = True

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.outcomes: deque[Outcome | Exception] = deque()  # in place of the next answers

    async def take_turn(self, turn: Turn) -> Outcome:
        call = Call(turn)
        self.calls.append(call)
        if turn.errand and turn.errand.control is Control.MODEL:
            await turn.offer_models(["small", "Large"])
            return Answer("")
        transcript = turn.transcript or Transcript(f"transcript-{len(self.calls)}")
        await turn.remember(transcript)
        if self.outcomes:
            outcome = self.outcomes.popleft()
            if isinstance(outcome, Exception):
                raise outcome
            return outcome
        if call.text.startswith("slow"):
            async with turn.steering(call):
                return await call.outcome
        return Answer(f"re: {call.text}", transcript)

    async def check(self) -> list[Finding]:
        return [Finding("agent", True, "a fake")]

    async def aclose(self) -> None:
        pass
