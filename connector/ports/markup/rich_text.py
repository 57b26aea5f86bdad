"""HTML to Markdown.

Anyone can send any HTML, and the converter trusts its input. So it is given a clean copy, in which
every tag is well formed and known, and every attribute is one that it needs.
"""

import re
from html import escape, unescape

MAX_HTML = 200_000
MAX_TAGS = 5_000
_MAX_DEPTH = 40
_MAX_INDENTS = 100_000  # lines times depth: each level of a list or a quote rewrites all its lines

# No pattern can fail after reading past the next "<", so each takes linear time.
_HIDDEN = r"<!--.*?(?:-->|\Z)|<(?P<hidden>script|style)[\s>].*?(?:</(?P=hidden)>|\Z)"
_TAG = r"""<(?P<end>/?)(?P<name>[a-z][a-z0-9-]*+)(?P<rest>(?>(?:"[^"<]*+"|'[^'<]*+'|[^<>])*))>"""
_MARKUP = re.compile(f"{_HIDDEN}|{_TAG}|<", re.IGNORECASE | re.DOTALL | re.ASCII)
_FORMATTING = re.compile(r"<(?!/?p>)")  # without any, there is nothing to convert
_ATTRIBUTE = re.compile(r"""([\w-]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?""")
_HUGE_NUMBER = re.compile(r"&(?=#\d{9})")  # `unescape` raises on thousands of digits
_LONG_GAP = re.compile(r"(?<!\s)\s{300}")  # the converter takes quadratic time over one

_HEADINGS = {f"h{level}" for level in range(1, 7)}
_LISTS = {"dd", "dl", "dt", "li", "ol", "ul"}
_TABLES = {"caption", "table", "tbody", "td", "tfoot", "th", "thead", "tr"}
_DIVS = {"article", "aside", "details", "div", "figcaption", "figure", "section", "summary"}
_BLOCKS = {"blockquote", "br", "hr", "p", "pre", *_HEADINGS, *_LISTS, *_TABLES, *_DIVS}
_INLINE = {"a", "b", "code", "del", "em", "i", "img", "kbd", "q", "s", "strong", "video"}
_NUMBERS = {"start": re.compile(r"[0-9]{1,9}"), "colspan": re.compile(r"1?[0-9]")}
_TEXTS = ("alt", "href", "src", "title")


def too_much_html(html: str) -> bool:
    return len(html) > MAX_HTML or html.count("<") > MAX_TAGS


def to_markdown(html: str) -> str:
    """Convert HTML for an agent to read. People's words get no escapes. It never raises."""
    if too_much_html(html) or not _FORMATTING.search(html):
        return to_plain_text(html)
    from connector.ports.markup import converter

    clean = _MARKUP.sub(_clean_tag, _HUGE_NUMBER.sub("&amp;", html))
    try:
        page = converter.parse(clean)
        depth, words = converter.depth_of(page), page.get_text()
        is_tame = depth <= _MAX_DEPTH and depth * words.count("\n") <= _MAX_INDENTS
        if is_tame and not _LONG_GAP.search(words):
            return converter.convert(page)
    except Exception:  # the words matter more than their formatting
        pass
    return to_plain_text(html)


def to_plain_text(html: str) -> str:
    """Keep the words, the line breaks, links' addresses and pictures' descriptions."""
    text = unescape(_MARKUP.sub(_plain_tag, _HUGE_NUMBER.sub("&amp;", html)))
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def _clean_tag(tag: re.Match[str]) -> str:
    name = (tag["name"] or "").lower()
    if name not in _BLOCKS and name not in _INLINE:
        return "&lt;" if tag[0] == "<" else ""
    kept = "".join(f' {key}="{value}"' for key, value in _attributes(tag).items())
    return f"<{tag['end']}{'div' if name in _DIVS else name}{kept}>"


def _plain_tag(tag: re.Match[str]) -> str:
    name = (tag["name"] or "").lower()
    if name in ("a", "img") and (shown := _attributes(tag).get("href" if name == "a" else "alt")):
        return f"({shown}) "
    return "\n" if name in _BLOCKS else "<" if tag[0] == "<" else ""


def _attributes(tag: re.Match[str]) -> dict[str, str]:
    """Return the attributes that are worth keeping, escaped."""
    found = {
        key.lower(): "".join(value)
        for key, *value in _ATTRIBUTE.findall("" if tag["end"] else tag["rest"])
    }
    return {
        key: escape(unescape(value))
        for key, value in found.items()
        if key in _TEXTS or (key in _NUMBERS and _NUMBERS[key].fullmatch(value))
    }
