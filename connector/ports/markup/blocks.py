"""Finds the blocks of a Markdown text that need mending when they are cut.

Patterns do it rather than the parser, which would take minutes over the longest answers.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

_FENCE = re.compile(
    r"^(?P<indent>[ >]{0,24}(?:[-*+] |\d{1,9}[.)] )?)(?P<mark>`{3,24}(?!.*`)|~{3,24}(?!~))"
    r"(?P<info>.{0,200})$\n?",
    re.MULTILINE,
)
_TABLE_HEADING = re.compile(
    r"^[^\n|]*+\|.*+\n(?=[^\n|]*+\|)(?=[^\n-]*+-)[ >]*+[-:| \t]++\r?\n", re.MULTILINE
)
_AFTER_TABLE = re.compile(r"^[ >]*+(?:\r?$|#{1,6} )", re.MULTILINE)
_ITEM = re.compile(r"^(?:[-*+]|\d{1,9}[.)]) .*+\n(?=\s)", re.MULTILINE)
_UNINDENTED = re.compile(r"^\S", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Block:
    """A block, as offsets into the text."""

    start: int
    body_start: int
    body_end: int
    end: int
    opening: str = ""  # what a part needs in front, if it starts inside the block
    closing: str = ""  # and behind, if it ends there


def around(blocks: list[Block], offset: int) -> Block | None:
    """Return the block that a cut at this offset would go through."""
    index = bisect_right(blocks, offset - 1, key=lambda block: block.start) - 1
    return blocks[index] if index >= 0 and offset < blocks[index].end else None


def code_and_tables(text: str) -> Iterator[Block]:
    start = 0
    for block in code(text):
        yield from _tables(text, start, block.start)
        yield block
        start = block.end
    yield from _tables(text, start, len(text))


def list_items(text: str) -> Iterator[Block]:
    """Yield the outermost items that have more than one line."""
    for item in _ITEM.finditer(text):
        following = _UNINDENTED.search(text, item.end())
        end = following.start() if following else len(text)
        yield Block(item.start(), item.end(), end, end)


def code(text: str) -> Iterator[Block]:
    lines = _FENCE.finditer(text)
    for first in lines:
        indent = re.sub(r"[^>]", " ", first["indent"])
        body_end = end = len(text) + 1  # where it is never closed
        for line in lines:
            bare = not line["info"].strip() and line["indent"].split() == indent.split()
            shallow = len(line["indent"]) < len(indent) + 4
            if bare and shallow and line["mark"].startswith(first["mark"]):
                body_end, end = line.span()
                break
        fence = indent + first["mark"]
        yield Block(first.start(), first.end(), body_end, end, f"{fence}{first['info']}\n", fence)


def _tables(text: str, start: int, stop: int) -> Iterator[Block]:
    while heading := _TABLE_HEADING.search(text, start, stop):
        following = _AFTER_TABLE.search(text, heading.end(), stop)
        start = following.start() if following else stop
        yield Block(heading.start(), heading.end(), start, start, heading[0])
