"""The answer, put together from chunks. ACP sends no final copy, and cannot take a chunk back."""

from dataclasses import dataclass, field


@dataclass
class _Block:
    message_id: str | None
    chunks: list[str] = field(default_factory=list)


class AcpDraft:
    def __init__(self) -> None:
        self.size = 0  # bytes received, withdrawn ones too
        self.last_message_id: str | None = None
        self._blocks: list[_Block] = []
        self._open = False
        self._skipped: dict[str | None, int | None] = {}

    @property
    def text(self) -> str:
        paragraphs = []
        seen: dict[str | None, int] = {}
        for block in self._blocks:
            text = "".join(block.chunks)
            before = seen.get(block.message_id, 0)
            seen[block.message_id] = before + len(text)
            if (skipped := self._skipped.get(block.message_id, 0)) is not None:
                paragraphs.append(text[max(0, skipped - before) :].strip("\n").rstrip())
        # JavaScript agents may cut between the two halves of an emoji.
        halves = "\n\n".join(filter(None, paragraphs)).encode("utf-16", "surrogatepass")
        return halves.decode("utf-16", "replace")

    def add(self, text: str, message_id: str | None) -> None:
        if not self._open or message_id != self._blocks[-1].message_id:
            self._blocks.append(_Block(message_id))
            self._open = True
        self._blocks[-1].chunks.append(text)
        self.size += len(text.encode(errors="replace"))
        self.last_message_id = message_id

    def end_paragraph(self) -> None:
        self._open = False

    def withdraw_paragraph(self) -> None:
        """Drop the unfinished paragraph, which the model will repeat after its stream broke."""
        if self._open:
            self._blocks.pop()
            self._open = False

    def skip(self, message_id: str, characters: int | None = None) -> None:
        """Leave out a message, or its start, whether or not those chunks have come yet."""
        self._skipped[message_id] = characters
