import asyncio
import logging
from collections.abc import AsyncIterator
from typing import Any

from claude_agent_sdk import ProcessError, Transport

from connector.ports import Child, Usage

INPUT_KINDS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")

# The SDK logs every exit of the program as fatal. The turn's outcome says what happened.
logging.getLogger("claude_agent_sdk._internal.query").setLevel(logging.CRITICAL)


class ChildTransport(Transport):
    """Joins the SDK to a program that we started, and that we end."""

    def __init__(self, child: Child) -> None:
        self._child = child
        self.usage: Usage | None = None
        self.has_result = asyncio.Event()

    async def connect(self) -> None:
        pass

    def is_ready(self) -> bool:
        return not self._child.exited.is_set()

    async def write(self, data: str) -> None:
        if not self._child.stdin.is_closing():  # if it has died, the reader will say how
            self._child.stdin.write(data.encode())

    async def read_messages(self) -> AsyncIterator[dict[str, Any]]:
        while (message := await self._child.read_json()) is not None:
            self._note_usage(message)
            if message.get("type") == "result":
                self.has_result.set()
            yield message
        if self._child.flooded:
            raise ProcessError("Claude Code printed too long a line")
        await self._child.exited.wait()
        if self._child.returncode:
            raise ProcessError("Claude Code ended", exit_code=self._child.returncode)

    async def end_input(self) -> None:
        self._child.stdin.close()

    async def close(self) -> None:
        await self.end_input()

    def _note_usage(self, message: dict[str, Any]) -> None:
        """Read this turn's usage from the raw message. The SDK has only the transcript's total."""
        if models := list(message.get("model_usage_since_last_result", {}).values()):
            self.usage = Usage(
                input_tokens=sum(model.get(kind, 0) for model in models for kind in INPUT_KINDS),
                output_tokens=sum(model["outputTokens"] for model in models),
                cost=sum(model["costUSD"] for model in models),
            )
