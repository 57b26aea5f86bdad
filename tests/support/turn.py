"""An agent's surroundings, in memory."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path

from connector.clock import Clock
from connector.ports import Launcher, Workspace
from connector.rules.outcome import Transcript
from connector.rules.question import Decision


def make_launcher(folder, *, clock=None, private=(), secrets=()):
    state_dir = folder / "state"
    state_dir.mkdir(exist_ok=True)
    return Launcher(state_dir, clock or Clock(), tuple(private), tuple(secrets))


@dataclass
class FakeTurn:
    text: str
    folder: Path
    transcript: Transcript | None = None
    credentials: dict | None = None
    thread_id: int = 1
    max_output: int = 10_000_000
    max_cost: float | None = None
    workdir: Path | None = None
    options: dict = field(default_factory=dict)
    header: str = "Ana wrote:\n"
    decisions: list = field(default_factory=list)  # given in order; after the last, `ask` waits

    def __post_init__(self):
        (self.folder / "out").mkdir(parents=True, exist_ok=True)
        self.remembered = None
        self.usage = None
        self.drafts = []
        self.tools = []
        self.questions = []
        self.withdrawn = []
        self._changed = asyncio.Event()

    @property
    def workspace(self):
        return Workspace(self.workdir or self.folder, self.folder)

    @property
    def prompt(self):
        return self.header + self.text

    @property
    def line(self):
        return {"type": "request", "id": 17, "sender": "ana", "text": self.text, "attempt": 1}

    async def remember(self, transcript):
        self.remembered = transcript
        self._changed.set()

    def show(self, text, tool=None):
        self.drafts.append(text)
        if tool:
            self.tools.append(tool)
        self._changed.set()

    def spent(self, usage):
        self.usage = usage

    async def ask(self, question) -> Decision:
        self.questions.append(question)
        self._changed.set()
        if self.decisions:
            return self.decisions.pop(0)
        try:
            return await asyncio.Future()
        finally:
            self.withdrawn.append(question)

    async def until(self, condition):
        """Wait until `condition()` is true after the agent has shown or asked something."""
        async with asyncio.timeout(60):
            while not (value := condition()):
                self._changed.clear()
                await self._changed.wait()
        return value
