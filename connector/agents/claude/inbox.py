"""Further messages for a running Claude Code.

It shows one to the model after the current tool call. If none follows, it would start a new turn by
itself, so whatever is unseen when the model has finished is taken back.
"""

from typing import Any

from claude_agent_sdk import HookJSONOutput

from connector.agents.claude.transport import ChildTransport
from connector.ports import Turn


class ClaudeInbox:
    def __init__(self, turn: Turn, transport: ChildTransport) -> None:
        self._turn = turn
        self._transport = transport
        self._closed = False
        self._waiting: set[str] = set()  # sent, and not yet started
        self._started: set[str] = set()  # and not yet listed by a result
        self._results_unread = 0  # the transport reads ahead of the exchange
        transport.listeners.append(self._note)

    async def put(self, key: str, text: str) -> None:
        if not self._closed:
            self._waiting.add(key)
            await self._transport.send_prompt(key, text)

    async def take_back(self, key: str) -> bool:
        if key not in self._waiting:
            return False
        reply = await self._transport.control("cancel_async_message", message_uuid=key)
        if reply.get("cancelled"):
            self._waiting.discard(key)
        return bool(reply.get("cancelled"))

    async def before_stop(self, *_: object) -> HookJSONOutput:
        """The `Stop` hook. Claude Code waits for it, so nothing can start meanwhile."""
        await self._close()
        return {}

    async def another_result_follows(self) -> bool:
        """Call it at each result. One does follow if a message was started without the hook."""
        await self._close()
        self._results_unread -= 1
        return bool(self._results_unread or self._started)

    async def _close(self) -> None:
        self._closed = True
        for key in [*self._waiting]:
            await self.take_back(key)

    def _note(self, message: dict[str, Any]) -> None:
        match message:
            case {"type": "command_lifecycle", "command_uuid": key, "state": state}:
                if state == "started" and key in self._waiting:
                    self._started.add(key)
                if state != "queued":
                    self._waiting.discard(key)
            case {"type": "result"}:
                self._results_unread += 1
                listed = None if message.get("is_error") else message.get("user_message_uuids")
                for key in self._started.intersection(listed or ()):
                    self._turn.heard(key)
                self._started.clear()  # a hook of the project's has blocked any other
