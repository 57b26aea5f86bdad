from pathlib import PurePath
from typing import Any

from claude_agent_sdk import (
    AssistantMessage,
    Message,
    StreamEvent,
    TextBlock,
    ToolUseBlock,
    UserMessage,
)

from connector.ports import Passage, Todo, without_lead_ins
from connector.rules.answer import all_done, todos_in

SUBJECTS = ("description", "command", "file_path", "pattern", "url", "query", "skill")
SUBJECT_LENGTH = 100
PARAGRAPH = "\n\n"


class ClaudeDraft:
    """The answer so far.

    Only a finished block counts. Deltas are a preview of the next one: after a cut connection they
    start again, and after an error in the stream a different block comes with no deltas at all.
    """

    def __init__(self) -> None:
        self.todos: tuple[Todo, ...] = ()
        self.tool: str | None = None
        self.last_id: str | None = None
        self._passages: list[Passage] = []
        self._spoke_in: str | None = None  # the model's response that holds the last passage
        self._finished = ""
        self._finished_bytes = 0
        self._preview = ""
        self._preview_bytes = 0

    @property
    def text(self) -> str:
        return PARAGRAPH.join(filter(None, [self._finished, self._preview]))

    @property
    def answer(self) -> str:
        return without_lead_ins(self._passages)

    @property
    def size(self) -> int:
        return self._finished_bytes + self._preview_bytes

    def start_answer_afresh(self) -> None:
        self._passages.clear()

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
                text = (PARAGRAPH if self._finished else "") + block.text.rstrip()
                self._finished += text
                self._finished_bytes += _size(text)
                self._passages.append(Passage(block.text.rstrip()))
                self._spoke_in = message.message_id
            elif isinstance(block, ToolUseBlock):
                self._note_tool(block, message.message_id)

    def _note_tool(self, call: ToolUseBlock, response: str | None) -> None:
        self.tool = _activity(call.name, call.input)
        if call.name == "TodoWrite" and isinstance(todos := call.input.get("todos"), list):
            self.todos = todos_in(todos)
            if all_done(self.todos):
                return  # what it says as it ticks off the last item is its summary
        if self._passages and response == self._spoke_in:
            self._passages[-1].before_tool = True


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _activity(tool: str, arguments: dict[str, Any]) -> str:
    if isinstance(file := arguments.get("file_path"), str):  # its folder means nothing to a thread
        arguments = arguments | {"file_path": PurePath(file).name}
    subject = next((str(arguments[key]) for key in SUBJECTS if arguments.get(key)), None)
    return f"{tool}: {' '.join(subject[:SUBJECT_LENGTH].split())}" if subject else tool
