"""The answer, put together from chunks. ACP sends no final copy, and cannot take a chunk back."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from connector.ports import Passage, without_lead_ins


@dataclass
class _Block:
    message_id: str | None
    chunks: list[str] = field(default_factory=list)
    before_tool: str | None = None  # the id of the call that came straight after it


class AcpDraft:
    def __init__(self) -> None:
        self.size = 0  # bytes received, withdrawn ones too
        self.last_message_id: str | None = None
        self._blocks: list[_Block] = []
        self._open = False
        self._skipped: dict[str | None, int | None] = {}

    @property
    def text(self) -> str:
        return "\n\n".join(each.text for each in self._passages() if each.text)

    @property
    def answer(self) -> str:
        return without_lead_ins([*self._passages()])

    def _passages(self) -> Iterator[Passage]:
        seen: dict[str | None, int] = {}
        for block in self._blocks:
            text = "".join(block.chunks)
            before = seen.get(block.message_id, 0)
            seen[block.message_id] = before + len(text)
            if (skipped := self._skipped.get(block.message_id, 0)) is not None:
                text = text[max(0, skipped - before) :].strip("\n").rstrip()
                # JavaScript agents may cut between the two halves of an emoji.
                text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
                yield Passage(text, before_tool=block.before_tool is not None)

    def add(self, text: str, message_id: str | None) -> None:
        if not self._open or message_id != self._blocks[-1].message_id:
            self._blocks.append(_Block(message_id))
            self._open = True
        self._blocks[-1].chunks.append(text)
        self.size += len(text.encode(errors="replace"))
        self.last_message_id = message_id

    def end_paragraph(self, before_tool: str | None = None) -> None:
        if self._open:
            self._blocks[-1].before_tool = before_tool
        self._open = False

    def keep_words_before(self, tool: str) -> None:
        """Count what was said just before this call as part of the answer, however short."""
        for block in self._blocks:
            if block.before_tool == tool:
                block.before_tool = None

    def clear(self) -> None:
        self._blocks, self._open = [], False

    def withdraw_paragraph(self) -> None:
        """Drop the unfinished paragraph, which the model will repeat after its stream broke."""
        if self._open:
            self._blocks.pop()
            self._open = False

    def skip(self, message_id: str, characters: int | None = None) -> None:
        """Leave out a message, or its start, whether or not those chunks have come yet."""
        self._skipped[message_id] = characters
