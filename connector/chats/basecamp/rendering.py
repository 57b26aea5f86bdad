"""Markdown as HTML that reads well in Basecamp, which adds neither margins nor links. No I/O."""

import re
from collections import Counter
from html import escape, unescape

from connector.ports import markup

# What Basecamp's editor stores for a blank line. It drops a bare <br> there at the first edit.
BLANK_LINE = "<p><br></p>"

_PIECE = re.compile(r"<(?P<closes>/?)(?P<tag>\w+)[^>]*+>|[^<]++")
_ADDRESS = re.compile(r"\bhttps?://[^\s<>\"`]++", re.IGNORECASE)
_HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_EMPTY = ("br", "hr")
_LITERAL = ("a", "code", "pre")
_PUNCTUATION = ".,:;!?'*_~…。、।’”»"  # noqa: RUF001
_OPENER = {")": "(", "]": "[", "}": "{"}


def to_html(markdown: str) -> str:
    pieces: list[str] = []
    inside: Counter[str] = Counter()
    previous = ""  # the last tag, unless text has come since
    for piece in _PIECE.finditer(markup.to_html(markdown)):
        html, tag = piece[0], piece["tag"]
        if tag is None:
            html = html if any(inside[name] for name in _LITERAL) else _with_links(html)
        elif piece["closes"]:
            inside[tag] -= 1
        else:
            if previous and previous not in _HEADINGS and not inside.total():
                html = BLANK_LINE + html
            elif tag == previous == "p":
                html = "<br>" + html
            inside[tag] += tag not in _EMPTY
        previous = tag or (previous if html.isspace() else "")
        pieces.append(html)
    return "".join(pieces)


def _with_links(html: str) -> str:
    if "://" not in html:
        return html
    text, pieces, done = unescape(html), [], 0
    for found in _ADDRESS.finditer(text):
        address = _without_punctuation(found[0])
        link = f'<a href="{escape(address)}">{escape(address)}</a>'
        pieces += [escape(text[done : found.start()]), link]
        done = found.start() + len(address)
    return "".join([*pieces, escape(text[done:])])


def _without_punctuation(address: str) -> str:
    """Leave out what ends the sentence, and brackets that were opened before the address."""
    count, end = Counter(address), len(address)
    while (last := address[end - 1]) in _PUNCTUATION or (
        last in _OPENER and count[last] > count[_OPENER[last]]
    ):
        count[last] -= 1
        end -= 1
    return address[:end]
