from typing import Any

from claude_agent_sdk import (
    AssistantMessage,
    Message,
    StreamEvent,
    TextBlock,
    ToolUseBlock,
    UserMessage,
)

SUBJECTS = ("description", "command", "file_path", "pattern", "url", "query", "skill")
SUBJECT_LENGTH = 100
PARAGRAPH = "\n\n"


class ClaudeDraft:
    """The answer so far.

    Only a finished block counts. Deltas are a preview of the next one: after a cut connection they
    start again, and after an error in the stream a different block comes with no deltas at all.
    """

    def __init__(self) -> None:
        self.finished = ""
        self.tool: str | None = None
        self.last_id: str | None = None
        self._finished_bytes = 0
        self._preview = ""
        self._preview_bytes = 0

    @property
    def text(self) -> str:
        return PARAGRAPH.join(filter(None, [self.finished, self._preview]))

    @property
    def size(self) -> int:
        return self._finished_bytes + self._preview_bytes

    def add(self, message: Message) -> bool:
        """Take in a message. Returns whether there is something new to show."""
        if getattr(message, "parent_tool_use_id", None):
            return False  # a subagent's words are for the agent, not for the thread
        match message:
            case StreamEvent(event={"type": "content_block_start" | "message_stop"}):
                self._preview, self._preview_bytes = "", 0
                return False
            case StreamEvent(event={"delta": {"type": "text_delta", "text": str(text)}}):
                self._preview += text
                self._preview_bytes += _size(text)
            case AssistantMessage(error=None):
                self._finish(message)
            case UserMessage() if self.tool:
                self.tool = None
            case _:
                return False
        return True

    def _finish(self, message: AssistantMessage) -> None:
        self._preview, self._preview_bytes = "", 0
        self.last_id = message.uuid
        for block in message.content:
            if isinstance(block, TextBlock) and block.text.strip():
                text = (PARAGRAPH if self.finished else "") + block.text.rstrip()
                self.finished += text
                self._finished_bytes += _size(text)
            elif isinstance(block, ToolUseBlock):
                self.tool = _activity(block.name, block.input)


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _activity(tool: str, arguments: dict[str, Any]) -> str:
    subject = next((str(arguments[key]) for key in SUBJECTS if arguments.get(key)), None)
    return f"{tool}: {' '.join(subject[:SUBJECT_LENGTH].split())}" if subject else tool
