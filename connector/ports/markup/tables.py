"""Tables, for a chat that cannot show them."""

import re
from collections.abc import Callable

from connector.ports.markup import blocks

_CELL_BORDER = re.compile(r"(?<!\\)\|")


def replace_tables(markdown: str, draw: Callable[[list[list[str]]], str]) -> str:
    """Replace each table outside code with what `draw` makes of its rows, the heading first.

    Each cell is Markdown, and each row has as many cells as were written in it.
    """
    pieces, done = [], 0
    for block in blocks.code_and_tables(markdown):
        if not block.closing:
            heading, _rule, *rows = markdown[block.start : block.end].rstrip("\n").split("\n")
            pieces += [markdown[done : block.start], draw([*map(_cells, [heading, *rows])]), "\n"]
            done = block.end
    return "".join([*pieces, markdown[done:]])


def _cells(row: str) -> list[str]:
    cells = _CELL_BORDER.split(row.lstrip(" >").removeprefix("|").rstrip())
    if len(cells) > 1 and not cells[-1]:
        cells.pop()
    return [cell.strip().replace("\\|", "|") for cell in cells]
