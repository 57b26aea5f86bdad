"""markdownify, for HTML that `rich_text` has cleaned. It is slow to import."""

from textwrap import indent
from typing import Any

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter


def parse(html: str) -> BeautifulSoup:
    # The wrapper keeps the parser from warning that a bare address is not HTML.
    return BeautifulSoup(f"<div>{html}</div>", "html.parser")


def depth_of(page: BeautifulSoup) -> int:
    depth, level = 0, list[Tag]([page])
    while level := [child for tag in level for child in tag.children if isinstance(child, Tag)]:
        depth += 1
    return depth


def convert(page: BeautifulSoup) -> str:
    markdown: str = _Converter().convert_soup(page)
    return markdown.strip()


class _Converter(MarkdownConverter):
    """Replaces the two conversions that look at all of an element's siblings, for each of them."""

    def __init__(self) -> None:
        super().__init__(
            heading_style="ATX", escape_asterisks=False, escape_underscores=False, escape_misc=False
        )
        self._items: dict[int, int] = {}  # how many each list has had, by the list's `id`
        self._tables: set[int] = set()  # those that have had a row

    def convert_li(self, el: Any, text: str, parent_tags: set[str]) -> str:
        earlier = self._items.get(id(el.parent), 0)
        self._items[id(el.parent)] = earlier + 1
        numbered = el.parent.name == "ol"
        bullet = f"{int(el.parent.get('start', 1)) + earlier}. " if numbered else "- "
        return f"{bullet}{indent(text.strip(), ' ' * len(bullet)).lstrip()}\n"

    def convert_tr(self, el: Any, text: str, parent_tags: set[str]) -> str:
        table = id(next((tag for tag in el.parents if tag.name == "table"), None))
        if table in self._tables:
            return f"|{text}\n"
        self._tables.add(table)
        cells = el.find_all(["td", "th"], recursive=False)
        width = sum(int(cell.get("colspan", 1)) or 1 for cell in cells)
        return f"|{text}\n|{' --- |' * width}\n"
