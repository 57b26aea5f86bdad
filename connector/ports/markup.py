"""Markdown on its way to a chat, and rich text on its way from one.

Both come from outside, so no input may stall us or lose words. What is too long or too deep to
format arrives as plain text instead. Long text takes a while: call these in a thread.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from html import escape, unescape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.token import Token

MAX_PART = 65_536  # characters: the most that `split` puts in a part, and that `to_html` formats
MAX_NESTING = 20
MAX_TABLE_TOKENS = 30_000  # short rows are padded, so a little text can make a great many cells
MAX_BRACKETS = 2_000  # each may open a link, which the parser pays to find out
MAX_HTML = 200_000
MAX_TAGS = 5_000


# Markdown to HTML


def to_html(markdown: str) -> str:
    """Render Markdown. Raw HTML stays text, images become links, and unsafe links are dead."""
    if len(markdown) <= MAX_PART and markdown.count("[") <= MAX_BRACKETS:
        parser = _parser()
        tokens = parser.parse(markdown)
        if not any(_skips_content(token) for token in tokens):
            for token in tokens:
                if token.children:
                    token.children = list(_images_as_links(token.children))
            html: str = parser.renderer.render(tokens, parser.options, {})
            return html.rstrip("\n")
    return f"<pre>{escape(markdown)}</pre>"


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    options = {"html": False, "breaks": True, "xhtmlOut": False, "maxNesting": MAX_NESTING}
    parser = MarkdownIt("commonmark", options).enable(["table", "strikethrough"])
    # A definition that nothing uses would vanish, as would one that `split` put in another part.
    parser.disable("reference")
    parser.block.ruler.at("table", _whole_table, {"alt": ["paragraph"]})
    parser.validateLink = _is_safe_link  # type: ignore[method-assign]
    return parser


def _is_safe_link(url: str) -> bool:
    return url.lower().startswith(("http://", "https://", "mailto:"))


def _skips_content(token: "Token") -> bool:
    """Whether this block is at the nesting limit, where the parser drops its content."""
    return token.nesting == 1 and token.level + 1 >= MAX_NESTING


def _whole_table(state: "StateBlock", start: int, end: int, silent: bool) -> bool:
    """Parse a table as usual, except that a row with too many cells keeps them."""
    from markdown_it.rules_block.table import escapedSplit, getLine, table

    first = len(state.tokens)
    if first > MAX_TABLE_TOKENS or not table(state, start, end, silent):
        return False
    cells: list[str] = []
    last = None
    for token in state.tokens[first:]:
        if token.type == "tr_open" and token.map:
            cells = escapedSplit(getLine(state, token.map[0]).strip().removeprefix("|"))
        elif token.type == "inline":
            last, cells = token, cells[1:]
        elif token.type == "tr_close" and last and any(cells):
            last.content = "|".join([last.content, *cells]).removesuffix("|").strip()
    return True


def _images_as_links(tokens: "list[Token]") -> "Iterator[Token]":
    """Replace images, which would make every reader fetch an address that the agent chose."""
    from markdown_it.token import Token

    in_link = False
    for token in tokens:
        if token.type in ("link_open", "link_close"):
            in_link = token.type == "link_open"
        if token.type != "image":
            yield token
            continue
        source = str(token.attrs["src"])
        label = Token("text", "", 0, content=token.content or source)
        if in_link or not source:
            yield label
        else:
            yield Token("link_open", "a", 1, attrs={"href": source})
            yield label
            yield Token("link_close", "a", -1)


# Splitting

_FENCE_LINE = re.compile(
    r"^(?P<indent> {0,24}(?:[-*+] |\d{1,9}[.)] )?)(?P<mark>`{3,24}(?!.*`)|~{3,24}(?!~))"
    r"(?P<info>.{0,200})$\n?",
    re.MULTILINE,
)


@dataclass(frozen=True, slots=True)
class _Block:
    """A fenced code block, as offsets into the text."""

    start: int
    code_start: int
    code_end: int
    end: int
    fence: str
    info: str


def split(markdown: str, fits: Callable[[str], bool]) -> list[str]:
    """Cut text into parts that each fit, between paragraphs or lines where possible.

    A code block that is cut is closed and opened again. Only blank space at a cut is left out.
    """
    if len(markdown) <= MAX_PART and fits(markdown):
        return [markdown]
    blocks = list(_code_blocks(markdown))
    parts = []
    start, size = 0, min(len(markdown) - 1, MAX_PART)
    while start < len(markdown):
        end = _cut(markdown, blocks, start, size)
        part = _part(markdown, blocks, start, end)
        if not part.strip():
            start = end
        elif size <= 1 or (len(part) <= MAX_PART and fits(part)):
            parts.append(part)
            # The next part is probably much the same size, so each takes only a few tries.
            start, size = end, min(max(size, end - start) * 5 // 4 + 1, MAX_PART)
        else:
            size = min(size, end - start) * 4 // 5
    return parts or [""]


def _code_blocks(text: str) -> Iterator[_Block]:
    lines = _FENCE_LINE.finditer(text)
    for opening in lines:
        code_end = end = len(text) + 1  # where it is never closed
        for line in lines:
            bare = not line["info"].strip() and not line["indent"].strip()
            shallow = len(line["indent"]) < len(opening["indent"]) + 4
            if bare and shallow and line["mark"].startswith(opening["mark"]):
                code_end, end = line.span()
                break
        fence = " " * len(opening["indent"]) + opening["mark"]
        yield _Block(opening.start(), opening.end(), code_end, end, fence, opening["info"])


def _block_around(blocks: list[_Block], offset: int) -> _Block | None:
    index = bisect_right(blocks, offset - 1, key=lambda block: block.start) - 1
    return blocks[index] if index >= 0 and offset < blocks[index].end else None


def _cut(text: str, blocks: list[_Block], start: int, size: int) -> int:
    """Find the best place to end a part of about `size` characters."""
    end = start + max(size, 1)
    if end >= len(text):
        return len(text)
    early = start + size // 3
    for gap, earliest in (("\n\n", early), ("\n", start), (" ", early)):
        if (found := text.rfind(gap, earliest, end)) >= 0:
            end = found + len(gap)
            break
    # Neither part should be left with an empty code block.
    block = _block_around(blocks, end)
    if block and end <= block.code_start:
        if block.start > start:
            return block.start
        end = min(max(start + size, block.code_start + 1), len(text))
    return block.end if block and end >= block.code_end else end


def _part(text: str, blocks: list[_Block], start: int, end: int) -> str:
    part = text[start:end]
    if block := _block_around(blocks, start):
        part = f"{block.fence}{block.info}\n{part}"
    if block := _block_around(blocks, end):
        return part.removesuffix("\n") + "\n" + block.fence
    return part.strip("\n")


# HTML to Markdown

_TAG = re.compile(r"</?([a-zA-Z][a-zA-Z0-9-]*+)[^<>]*+>")
_LONG_GAP = re.compile(r"(?<!\s)\s{300}")  # markdownify takes quadratic time over one
_ENDS_LINE = frozenset({"blockquote", "br", "div", "h1", "h2", "h3", "li", "p", "pre", "td", "th"})


def too_much_html(html: str) -> bool:
    return len(html) > MAX_HTML or html.count("<") > MAX_TAGS


def to_markdown(html: str) -> str:
    """Convert HTML for an agent to read. People's words get no escapes."""
    plain = _without_tags(html)
    if too_much_html(html) or _LONG_GAP.search(plain):
        return _tidy(plain)
    from bs4 import ParserRejectedMarkup
    from markdownify import markdownify

    try:
        # The wrapper keeps the parser from warning that a bare address is not HTML.
        markdown: str = markdownify(
            f"<div>{html}</div>",
            heading_style="ATX",
            bullets="-",
            escape_asterisks=False,
            escape_underscores=False,
            escape_misc=False,
        )
    except (RecursionError, ParserRejectedMarkup, ValueError):
        return _tidy(plain)
    return markdown.strip()


def _without_tags(html: str) -> str:
    text = _TAG.sub(lambda tag: "\n" if tag[1].lower() in _ENDS_LINE else "", html)
    # `unescape` raises on a character number with thousands of digits.
    return unescape(re.sub(r"&(?=#\d{9})", "&amp;", text))


def _tidy(text: str) -> str:
    return re.sub(r"\n{3,}", "\n\n", text).strip()
