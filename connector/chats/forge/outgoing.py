"""Our Markdown: made harmless, and marked so that we can find it again. No I/O.

A word joiner, which nobody sees, breaks up whatever the forge would act on. Code is spared, since
people copy it, but only where every forge is sure to take it for code.
"""

import re
from functools import cache

from markdown_it import MarkdownIt

from connector.ports import markup

JOINER = "\u2060"
MAX_BODY = 60_000  # GitHub takes 65,536 characters, and our marker and pings need some

_URL = r"https?://[a-z0-9.-]++(?:[\w/:%?=&@#~+.-]*+)"
_HAZARD = re.compile(
    rf"""
      (?P<url> <{_URL}> | (?<![^\s(]){_URL} )
    | (?<![a-z0-9])@            # a ping
    | [#!](?=\d) | \bGH(?=-\d)  # a reference, which can close an issue or a pull request
    | !(?=\[) | \[(?=\[)        # an image, also in the form of Gitea's wiki
    | <(?=[a-z/!?])             # HTML
    | &(?=\#|\w++;)             # any of those, written as an entity
    # Mathematics, footnotes and definitions change what is code, in ways that our parser lacks.
    | \$(?=\$) | (?<!\\)(?=\\\[) | \[(?=\^) | (?<![^\s>])(?=:[ \t])
    """,
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
_CLOSING_WORD = r"(?<![a-z])(?=clos|fix|resolv|reopen)([a-z])(?=[a-z]{2,7}+[\s:*_~(<]{1,20}+%s)"
_BEFORE_LINK = re.compile(_CLOSING_WORD % r"(?:http|www\.|\[)", re.IGNORECASE)
_BEFORE_ANY_REFERENCE = re.compile(_CLOSING_WORD % r"(?:http|[\w./-]{0,200}+[#!]\d)", re.IGNORECASE)

_PLAIN_SPAN = re.compile(r"(?<![^\s(*_/\[\"'])(?<!`)(`{1,8}+)[^`\n|]++\1(?!`)")
# After one of these, a backtick may belong to something else: a span, a formula, a link's title.
_DOUBT = re.compile(r"[`$]|\\\(|\]\((?![^\s()<]*+\))|(?:://|www\.)\S{0,2000}+\Z")
_DRAWN = re.compile(r"(?<=[`~]{3})[ \t]*+(?=mermaid)", re.IGNORECASE)  # it can hold images


def marker(key: str) -> str:
    """What a post starts with. Anywhere else, unclosed code could show it."""
    return f"<!-- connector:{key} -->\n"


def split(markdown: str) -> list[str]:
    return markup.split(markdown, lambda part: len(defuse_all(part)) <= MAX_BODY - 1_000)


def defuse(markdown: str) -> str:
    """Keep a text from pinging anyone, closing an issue, loading an image or acting as HTML."""
    lines = re.sub(r"\r\n?", "\n", markdown).split("\n")
    pieces, position = [], 0
    for start, end in _fences("\n".join(lines)):
        if start > position:
            pieces.append(_defuse_prose("\n".join(lines[position:start])))
        pieces += [_DRAWN.sub(JOINER, lines[start]), *lines[start + 1 : end]]
        position = end
    if position < len(lines):
        pieces.append(_defuse_prose("\n".join(lines[position:])))
    return "\n".join(pieces)


def defuse_all(text: str) -> str:
    """The same, sparing no code."""

    def broken_up(found: re.Match[str]) -> str:
        return found["url"].replace("@", "%40") if found["url"] else found[0] + JOINER

    return _HAZARD.sub(broken_up, _BEFORE_LINK.sub(rf"\1{JOINER}", text))


def defuse_description(markdown: str) -> str:
    """A pull request's description may become a commit's message, in which nothing is code."""
    return defuse(_BEFORE_ANY_REFERENCE.sub(rf"\1{JOINER}", markdown))


@cache
def _parser() -> MarkdownIt:
    options = {"html": False, "maxNesting": markup.MAX_NESTING}
    return MarkdownIt("commonmark", options).disable(["inline", "reference"])


def _fences(text: str) -> list[list[int]]:
    """List the first line of each fenced block, and the line after its last."""
    tokens = _parser().parse(text) if "```" in text or "~~~" in text else []
    return [token.map for token in tokens if token.type == "fence" and token.map]


def _defuse_prose(text: str) -> str:
    return "\n\n".join(map(_defuse_paragraph, text.split("\n\n")))


def _defuse_paragraph(text: str) -> str:
    pieces, position = [], 0
    for span in _PLAIN_SPAN.finditer(text):
        before = text[position : span.start()]
        if _DOUBT.search(before):
            break
        pieces += [defuse_all(before), span[0]]
        position = span.end()
    return "".join([*pieces, defuse_all(text[position:])])
