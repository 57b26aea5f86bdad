"""Basecamp's HTML, in which mentions and files are `bc-attachment` elements."""

from collections import Counter
from html.parser import HTMLParser
from typing import TYPE_CHECKING

from basecamp import mentioned_person_ids, person_id_from_sgid

from connector.ports.markup import to_markdown, too_much_html

if TYPE_CHECKING:
    from bs4 import BeautifulSoup, Tag


def names(html: str, person_id: str) -> bool:
    """Is the person mentioned anywhere, quotations included?"""
    return int(person_id) in mentioned_person_ids(html)


def addresses(html: str, person_id: str) -> bool:
    """Is the person mentioned in the writer's own words?"""
    own_words = _OwnWords()
    own_words.feed(html)
    return int(person_id) in own_words.mentioned


class _OwnWords(HTMLParser):
    """Finds mentions outside quotations. It builds no tree, so any length is safe."""

    _QUOTES = ("blockquote", "q")

    def __init__(self) -> None:
        super().__init__()
        self.mentioned: set[int | None] = set()
        self._open: Counter[str] = Counter()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in self._QUOTES:
            self._open[tag] += 1
        elif tag == "bc-attachment" and not self._open.total():
            self.mentioned.add(person_id_from_sgid(dict(attrs).get("sgid") or ""))

    def handle_endtag(self, tag: str) -> None:
        if self._open[tag]:
            self._open[tag] -= 1


def as_markdown(html: str, without: str) -> str:
    """Convert rich text. Mentions become `@Name`, and those of `without` are left out."""
    if too_much_html(html):
        return to_markdown(html)
    page = _parse(html)
    for tag in page.find_all("bc-attachment"):
        person = _person_in(tag)
        if person is None:
            tag.replace_with(str(tag.get("caption") or _embedded_link(tag)))
        else:
            tag.replace_with("" if person == without else f"@{tag.get_text(strip=True)}")
    return to_markdown(str(page))


def letters(html: str) -> str:
    """Reduce a text to what Basecamp's rewriting leaves alone, so that two can be compared."""
    page = _parse(html)
    for tag in page.find_all("bc-attachment"):
        tag.extract()
    return "".join(page.get_text().split())


def _person_in(tag: "Tag") -> str | None:
    person = person_id_from_sgid(str(tag.get("sgid", "")))
    return None if person is None else str(person)


def _embedded_link(tag: "Tag") -> str:
    """Return the link behind a preview. An embedded file is passed on as an attachment."""
    return "" if tag.get("filename") else str(tag.get("href") or tag.get("url") or "")


def _parse(html: str) -> "BeautifulSoup":
    from bs4 import BeautifulSoup

    # The wrapper keeps the parser from warning that a bare address is not HTML.
    return BeautifulSoup(f"<div>{html}</div>", "html.parser")
