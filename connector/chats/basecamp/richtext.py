"""Reads Basecamp's HTML, in which mentions, files and previews are `bc-attachment` elements.

Nothing here builds a tree, so any length and any nesting are safe.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from html import escape, unescape

from basecamp import person_id_from_sgid

from connector.ports.markup import to_markdown

# Basecamp writes every attribute in quotes, between which there may be more HTML.
_TAG = re.compile(
    r"""<(?P<closes>/?)(?P<name>[a-zA-Z][\w-]*+)"""
    r"""(?P<attributes>(?>(?:[^<>"']++|"[^"]*+"|'[^']*+')*))(?:>|(?P<broken>))"""
)
_ATTRIBUTE = re.compile(r"""([\w-]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'))?""")
_QUOTES = ("blockquote", "q")


@dataclass(frozen=True, slots=True)
class _Embed:
    """A `bc-attachment`, as offsets into the HTML."""

    start: int
    end: int
    attributes: dict[str, str]
    inner: str
    quoted: bool

    @property
    def person(self) -> str | None:
        person = person_id_from_sgid(self.attributes.get("sgid", ""))
        return None if person is None else str(person)


def names(html: str, person_id: str) -> bool:
    """Is the person mentioned anywhere, quotations included?"""
    return any(embed.person == person_id for embed in _embeds(html))


def addresses(html: str, person_id: str) -> bool:
    """Is the person mentioned in the writer's own words?"""
    return person_id in mentioned(html)


def mentioned(html: str) -> list[str]:
    """List the people who are mentioned in the writer's own words, in order."""
    people = (embed.person for embed in _embeds(html) if not embed.quoted)
    return list(dict.fromkeys(filter(None, people)))


def addressee(html: str) -> str | None:
    """Return the person whose mention opens the text, after any quotation."""
    first = next((embed for embed in _embeds(html) if not embed.quoted), None)
    if first is None:
        return None
    before, quote, rest = html[: first.start].partition("<blockquote")
    after = rest.rpartition("</blockquote>")[2] if quote else ""
    return None if _text(before) or _text(after) else first.person


def as_markdown(html: str, without: str, files: Collection[str] = ()) -> str:
    """Convert rich text. Mentions become `@Name`, and those of `without` are left out.

    `files` names the files that are handed over as attachments. Any other is named as unread.
    """
    pieces, done = [], 0
    for embed in _embeds(html):
        pieces += [html[done : embed.start], escape(_words_for(embed, without, files))]
        done = embed.end
    return to_markdown("".join([*pieces, html[done:]]))


def letters(html: str) -> str:
    """Reduce a text to what Basecamp's rewriting leaves alone, so that two can be compared."""
    edges = [0, *(edge for embed in _embeds(html) for edge in (embed.start, embed.end)), len(html)]
    outside = "".join(html[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return "".join(_text(outside).split())


def _words_for(embed: _Embed, without: str, files: Collection[str]) -> str:
    get = embed.attributes.get
    if person := embed.person:
        return "" if person == without else f"@{_text(embed.inner) or person}"
    if name := get("filename"):
        return f"{get('caption', '')} {'' if name in files else f'[Not read: file {name}]'}"
    shown = get("caption") or _text(embed.inner) or _text(get("content", ""))
    words = " ".join(filter(None, [shown, get("href") or get("url")]))
    if words or "horizontal-rule" in get("content-type", ""):
        return f" {words} "
    return f"[Not read: {get('content-type') or 'something embedded'}]"


def _embeds(html: str) -> Iterator[_Embed]:
    """Yield the outermost ones. One that is never closed holds nothing."""
    inside: Counter[str] = Counter()
    opening = None
    for tag in _TAG.finditer(html):
        name, step = tag["name"].lower(), -1 if tag["closes"] else 1
        if tag["broken"] is not None or name not in (*_QUOTES, "bc-attachment"):
            continue
        inside[name] = max(inside[name] + step, 0)
        if name != "bc-attachment":
            continue
        if opening is None and inside[name]:
            opening, quoted = tag, any(inside[quote] for quote in _QUOTES)
        elif opening and not inside[name]:
            inner = html[opening.end() : tag.start()]
            yield _Embed(opening.start(), tag.end(), _attributes(opening), inner, quoted)
            opening = None
    if opening:
        yield _Embed(opening.start(), opening.end(), _attributes(opening), "", quoted)


def _attributes(tag: re.Match[str]) -> dict[str, str]:
    found = _ATTRIBUTE.findall(tag["attributes"])
    return {name.lower(): _unescape(double or single) for name, double, single in found}


def _text(html: str) -> str:
    return " ".join(_unescape(_TAG.sub(" ", html)).split())


def _unescape(text: str) -> str:
    # `unescape` raises on a character number with thousands of digits.
    return unescape(re.sub(r"&(?=#\d{9})", "&amp;", text))
