"""What a turn has spent so far, reported after each call to the model.

Only a result has the exact figures. Until then the tokens are counted from the stream, and the cost
is read from Claude Code's own summary. Its `get_usage` would ask Anthropic's servers each time.
"""

import asyncio
import re
from dataclasses import replace
from typing import Any, NoReturn

from connector.agents.claude.transport import ChildTransport
from connector.ports import Turn, Usage

INPUT_KINDS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
STREAMED_INPUT_KINDS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
DOLLARS = re.compile(r"cost:\s+\$(\d+\.\d+)")


class Spend:
    def __init__(self, turn: Turn, transport: ChildTransport) -> None:
        self.usage: Usage | None = None
        self._turn = turn
        self._transport = transport
        self._of_results = Usage()  # a steered turn can have several
        self._cost_before = 0.0  # the summary covers the whole transcript
        self._goes_on = False  # the last call ended in a tool
        self._model_answered = asyncio.Event()
        transport.listeners.append(self._note)

    async def start(self) -> None:
        """Call it before the prompt goes in."""
        if self._turn.transcript:
            self._cost_before = await self._cost_of_transcript()

    async def follow(self) -> NoReturn:
        while True:
            await self._model_answered.wait()
            self._model_answered.clear()
            cost = await self._cost_of_transcript() - self._cost_before
            so_far = self.usage or Usage()
            if not self._transport.has_result.is_set():
                self._report(replace(so_far, cost=max(cost, so_far.cost)))

    async def _cost_of_transcript(self) -> float:
        found = DOLLARS.search((await self._transport.control("get_session_cost")).get("text", ""))
        return float(found[1]) if found else 0.0

    def _note(self, message: dict[str, Any]) -> None:
        match message:
            case {"model_usage_since_last_result": dict(by_model)} if by_model:
                for each in by_model.values():
                    read = sum(each.get(kind, 0) for kind in INPUT_KINDS)
                    self._of_results += Usage(read, each["outputTokens"], each["costUSD"])
                self._report(self._of_results)
            case {"event": {"type": "message_start", "message": {"usage": dict(used)}}}:
                read = sum(used.get(kind) or 0 for kind in STREAMED_INPUT_KINDS)
                self.usage = (self.usage or Usage()) + Usage(input_tokens=read)
            case {"event": {"type": "message_delta", "usage": dict(used), "delta": dict(ending)}}:
                written = used.get("output_tokens") or 0
                self.usage = (self.usage or Usage()) + Usage(output_tokens=written)
                self._goes_on = ending.get("stop_reason") == "tool_use"
            # A subagent's calls are not streamed, but each is followed by its tool's result.
            case {"event": {"type": "message_stop"}} | {"type": "user"}:
                self._model_answered.set()

    def _report(self, usage: Usage) -> None:
        self.usage = usage
        self._turn.spent(usage, goes_on=self._goes_on)
