"""Markdown to HTML."""

from collections.abc import Iterator
from functools import cache
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.token import Token

MAX_PART = 65_536  # characters: the most that `split` puts in a part, and that `to_html` formats
MAX_NESTING = 20
MAX_BRACKETS = 2_000  # each may open a link, which the parser pays to find out

_ADDED_BY = {"\n": 24, "|": 11, "[": 16, "`": 7, '"': 6, **dict.fromkeys("*_~<>&", 4)}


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


def estimate_tags(markdown: str) -> int:
    """Estimate how many characters `to_html` adds, in a small fraction of its time.

    It is generous for anything that people or agents write, but it is no upper bound.
    """
    added = sum(markdown.count(mark) * size for mark, size in _ADDED_BY.items())
    aligned = ":-" in markdown or "-:" in markdown
    return added + (markdown.count("|") * len(' align="center"') if aligned else 0)


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    options = {"html": False, "breaks": True, "xhtmlOut": False, "maxNesting": MAX_NESTING}
    parser = MarkdownIt("commonmark", options).enable(["table", "strikethrough"])
    # A definition that nothing uses would vanish, as would one that `split` put in another part.
    parser.disable("reference")
    parser.block.ruler.at("table", _table, {"alt": ["paragraph"]})
    parser.validateLink = _is_safe_link  # type: ignore[method-assign]
    return parser


def _is_safe_link(url: str) -> bool:
    return url.lower().startswith(("http://", "https://", "mailto:"))


def _skips_content(token: "Token") -> bool:
    """Whether this block is at the nesting limit, where the parser drops its content."""
    return token.nesting == 1 and token.level + 1 >= MAX_NESTING


def _table(state: "StateBlock", start: int, end: int, silent: bool) -> bool:
    """Parse a table, with each row as long as it was written.

    The parser's own rule drops a long row's last cells. It also pads short rows, so that a little
    text can make a great many cells. So it reads only the heading.
    """
    from markdown_it.rules_block.table import table

    first = len(state.tokens)
    found = table(state, start, min(start + 2, end), silent)
    if silent or not found:
        return found
    columns = [token for token in state.tokens[first:] if token.type == "th_open"]
    for column in columns:
        if style := column.attrs.pop("style", None):  # a page's security policy may forbid styles
            column.attrs["align"] = str(style).removeprefix("text-align:")
    state.tokens.pop()  # table_close
    state.level += 1
    if _is_row(state, state.line, end):
        state.push("tbody_open", "tbody", 1)
        while _is_row(state, state.line, end):
            _push_row(state, columns)
            state.line += 1
        state.push("tbody_close", "tbody", -1)
    state.push("table_close", "table", -1)
    return True


def _is_row(state: "StateBlock", line: int, end: int) -> bool:
    if line >= end or state.isEmpty(line) or state.sCount[line] < state.blkIndent:
        return False
    other_blocks = state.md.block.ruler.getRules("blockquote")
    return not any(opens(state, line, end, True) for opens in other_blocks)


def _push_row(state: "StateBlock", columns: "list[Token]") -> None:
    from markdown_it.rules_block.table import escapedSplit, getLine

    *cells, last = escapedSplit(getLine(state, state.line).strip().removeprefix("|"))
    cells += [last] if last else []
    if len(cells) > len(columns):
        cells[len(columns) - 1 :] = ["|".join(cells[len(columns) - 1 :])]
    state.push("tr_open", "tr", 1)
    for column, cell in zip(columns, cells, strict=False):
        state.push("td_open", "td", 1).attrs = column.attrs
        words = state.push("inline", "", 0)
        words.content, words.children = cell.strip(), []
        state.push("td_close", "td", -1)
    state.push("tr_close", "tr", -1)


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
