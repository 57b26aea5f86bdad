import asyncio
import json
import logging
import signal
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

from claude_agent_sdk import ProcessError, Transport

from connector.ports import Child

CONTROL_SECONDS = 10
STOP = {"subtype": "interrupt", "cancel_queued": True}  # or a steered message would run next
INTERRUPT = json.dumps({"type": "control_request", "request_id": "stop", "request": STOP}) + "\n"

# The SDK logs every exit of the program as fatal. The turn's outcome says what happened.
logging.getLogger("claude_agent_sdk._internal.query").setLevel(logging.CRITICAL)


class ChildTransport(Transport):
    """Joins the SDK to a program that we started, and that we end."""

    def __init__(self, child: Child) -> None:
        self._child = child
        self.has_result = asyncio.Event()
        # Each is given every message before the SDK, whose parser drops much of it.
        self.listeners: list[Callable[[dict[str, Any]], None]] = []
        self._asked: dict[str, asyncio.Future[dict[str, Any]]] = {}

    async def connect(self) -> None:
        pass

    def is_ready(self) -> bool:
        return not self._child.exited.is_set()

    async def write(self, data: str) -> None:
        if not self._child.stdin.is_closing():  # if it has died, the reader will say how
            self._child.stdin.write(data.encode())

    async def send_prompt(self, key: str, text: str, command: str | None = None) -> None:
        """Send a user's message. Only `command` is read for a slash command or an `@path`."""
        blocks = [{"type": "text", "text": each} for each in (text, command) if each]
        message = {"role": "user", "content": blocks if command else text}
        line = {"type": "user", "uuid": key, "message": message, "client_composed": not command}
        await self.write(json.dumps(line | {"parent_tool_use_id": None}) + "\n")

    async def control(self, subtype: str, **fields: object) -> dict[str, Any]:
        """Make a request that the SDK has no method for. The reply is empty if it failed."""
        key, request = str(uuid.uuid4()), {"subtype": subtype, **fields}
        reply = self._asked[key] = asyncio.Future()
        line = {"type": "control_request", "request_id": key, "request": request}
        await self.write(json.dumps(line) + "\n")
        exited = asyncio.create_task(self._child.exited.wait())
        try:
            either: list[asyncio.Future[Any]] = [reply, exited]
            await asyncio.wait(either, timeout=CONTROL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            return reply.result() if reply.done() else {}
        finally:
            exited.cancel()
            del self._asked[key]

    async def read_messages(self) -> AsyncIterator[dict[str, Any]]:
        while (message := await self._child.read_json()) is not None:
            for listener in self.listeners:
                listener(message)
            match message:
                case {"type": "result"}:
                    self.has_result.set()
                case {"type": "control_response", "response": {"request_id": key} as response}:
                    if (reply := self._asked.get(key)) and not reply.done():
                        reply.set_result(response.get("response") or {})
            yield message
        if self._child.flooded:
            raise ProcessError("Claude Code printed too long a line")
        await self._child.exited.wait()
        if self._child.returncode:
            raise ProcessError("Claude Code ended", exit_code=self._child.returncode)

    def interrupt(self) -> None:
        """Have it stop and give its result. A signal would not get into the sandbox."""
        if not self._child.sandboxed:
            with suppress(ProcessLookupError):
                self._child.transport.send_signal(signal.SIGINT)
        elif not self._child.stdin.is_closing():
            self._child.stdin.write(INTERRUPT.encode())

    async def end_input(self) -> None:
        self._child.stdin.close()

    async def close(self) -> None:
        await self.end_input()
