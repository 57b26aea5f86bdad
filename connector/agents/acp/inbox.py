"""Further messages for a running ACP agent.

No program gives a message back, or lets one go unanswered. So we hold each until a tool runs, when
another call to the model is sure to follow. What we still hold at the end gets a turn of its own.
"""

import asyncio
from collections.abc import Awaitable, Callable

from connector.ports import Turn


class AcpInbox:
    def __init__(self, turn: Turn, steer: Callable[[str], Awaitable[bool]]) -> None:
        self._turn = turn
        self._steer = steer  # returns whether the program took the words
        self._held: dict[str, str] = {}
        self._sending: list[asyncio.Task[None]] = []
        self._taken: dict[str, str] = {}  # by the program, whose prompt has not ended yet
        self._open = False

    async def put(self, key: str, text: str) -> None:
        self._held[key] = text
        self._send()

    async def take_back(self, key: str) -> bool:
        return self._held.pop(key, None) is not None

    def let_through(self, tool_runs: bool) -> None:
        self._open = tool_runs
        self._send()

    def with_held(self, prompt: str) -> str:
        """Add what is held to a further prompt of ours."""
        held, self._held = self._held, {}
        self._taken |= held
        return "\n\n".join([prompt, *held.values()])

    async def prompt_ended(self) -> None:
        """Wait until the program has dealt with all that it was sent."""
        self._open = False
        await asyncio.gather(*self._sending)

    def report_heard(self) -> None:
        for key in self._taken:
            self._turn.heard(key)
        self._taken.clear()

    def close(self) -> None:
        self._open = False
        for task in self._sending:
            task.cancel()

    def _send(self) -> None:
        if self._open and self._held:
            held, self._held = self._held, {}
            self._sending.append(asyncio.create_task(self._hand_over(held)))

    async def _hand_over(self, words: dict[str, str]) -> None:
        if await self._steer("\n\n".join(words.values())):
            self._taken |= words
        else:
            self._held = words | self._held
