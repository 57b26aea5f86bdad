"""Cuts Markdown into parts that each read well by themselves."""

import re
from collections.abc import Callable
from dataclasses import replace

from connector.ports.markup import blocks
from connector.ports.markup.rendering import MAX_PART

_QUOTE_MARKS = re.compile(r"(?:> ?){1,20}")
_LAST_HEADING = re.compile(r"\n(#{1,6} .{0,200}+\n++)\Z")


def split(markdown: str, fits: Callable[[str], bool]) -> list[str]:
    """Cut text into parts that each fit, between paragraphs or lines where possible.

    A code block that is cut is closed and opened again, a table's heading is repeated, and a list
    or a quote goes on as one. Only blank space is left out.
    """
    if len(markdown) <= MAX_PART and fits(markdown):
        return [markdown]
    text = _Text(markdown, fits)
    parts = []
    start, size, fitted = 0, min(len(markdown) - 1, MAX_PART), 0
    while start < len(markdown):
        end = text.cut(start, size)
        part = text.part(start, end)
        if not part.strip():
            start = end
        elif size <= 1 or (len(part) <= MAX_PART and fits(part)):
            parts.append(part)
            # The next part is probably much the same size, and `fits` may be costly. So a larger
            # one is tried only after several have fitted.
            fitted += 1
            size = max(size, end - start)
            start, size = end, min(size * 5 // 4 + 1, MAX_PART) if fitted > 2 else size
        else:
            size, fitted = min(size, end - start) * 4 // 5, 0
    return parts or [""]


class _Text:
    def __init__(self, text: str, fits: Callable[[str], bool]) -> None:
        self._text = text
        self._items = list(blocks.list_items(text))
        self._blocks: list[blocks.Block] = []
        for block in blocks.code_and_tables(text):
            # Repeating an opening that fills most of a part would multiply the text.
            if len(block.opening) < MAX_PART // 2 and fits(block.opening * 2):
                self._blocks.append(block)
            elif block.closing:  # a bare fence opens code as well
                fence, body_start = f"{block.closing}\n", block.start + len(block.closing)
                self._blocks.append(replace(block, opening=fence, body_start=body_start))

    def cut(self, start: int, size: int) -> int:
        """Find the best place to end a part of about `size` characters."""
        text, end = self._text, start + max(size, 1)
        if end >= len(text):
            return len(text)
        early = start + size // 3
        for gap, earliest in (("\n\n", early), ("\n", start), (" ", early)):
            if (found := text.rfind(gap, earliest, end)) >= 0:
                end = found + len(gap)
                break
        if (item := blocks.around(self._items, end)) and item.start > early:
            end = item.start
        block = blocks.around(self._blocks, end)
        # Neither part should be left with an empty block.
        if block and end <= block.body_start and block.start > start:
            end, block = block.start, None
        if not block:
            heading = _LAST_HEADING.search(text, early, end)  # it belongs with what follows
            return heading.start(1) if heading and not self._is_in_block(heading.start(1)) else end
        if end <= block.body_start:
            end = min(max(start + size, block.body_start + 1), len(text))
        return min(block.end, len(text)) if block.body_end <= end < block.end else end

    def part(self, start: int, end: int) -> str:
        part = self._quote_marks(start) + self._text[start:end]
        if block := blocks.around(self._blocks, start):
            part = block.opening + part
        if (block := blocks.around(self._blocks, end)) and block.closing:
            part = part.removesuffix("\n") + "\n" + block.closing
        part = part.strip("\n")
        return _outdented(part) if blocks.around(self._items, start) else part

    def _is_in_block(self, offset: int) -> bool:
        return blocks.around(self._blocks, offset) is not None

    def _quote_marks(self, offset: int) -> str:
        """If the offset is in the middle of a quoted line, return that line's marks."""
        line = self._text.rfind("\n", max(offset - MAX_PART, 0), offset) + 1
        marks = _QUOTE_MARKS.match(self._text, line, offset) if line or offset < MAX_PART else None
        return marks[0] if marks else ""


def _outdented(part: str) -> str:
    """Move the rest of a list's item to the margin, where it is not taken for code."""
    lines, margin = part.split("\n"), len(part)
    for number, line in enumerate(lines):
        if line.strip():
            margin = min(margin, len(line) - len(line.lstrip(" ")))
            lines[number] = line[margin:]
    return "\n".join(lines)
