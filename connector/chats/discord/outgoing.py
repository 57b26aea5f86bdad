"""From a `Post` to the fields of a Discord message. No I/O."""

import hashlib
import re
from itertools import zip_longest
from typing import Any

from connector.chats.discord import snowflakes
from connector.ports import Choice, Post, markup

LIMIT = 2_000  # characters in a message
_RESERVED = 110  # of those, for the marker and four pings

_WIDEST_GRID = 80  # a wider code block wraps, which jumbles its columns
_PINGS = re.compile(r"\A(?:<@[0-9]+>\s)+")
_MARKER = re.compile(r"(?:\A|\n)-# [0-9a-f]{8}\Z")
_BUTTONS_PER_ROW = _ROWS = 5
_LONGEST_LABEL = 80


def fits(markdown: str) -> bool:
    room = LIMIT - _RESERVED
    return len(markdown) <= room and _length(render(markdown)) <= room


def render(markdown: str) -> str:
    """Discord shows Markdown itself, all but tables and some kinds of fence."""
    return markup.with_simple_fences(markup.replace_tables(markdown, _table)).rstrip()


def marker(key: str) -> str:
    """Return the line of small print that ends a post, by which it is found after a crash.

    A message has no hidden field to hold this, and its nonce is not kept in history.
    """
    return f"-# {_digest(key)[:8]}"


def nonce(key: str) -> str:
    return _digest(key)[:25]


def words_of(content: str) -> str:
    """Take the pings and the marker off a post of ours."""
    return _PINGS.sub("", _MARKER.sub("", content))


def fields(post: Post, *, ping: bool) -> dict[str, Any]:
    text = "" if post.file else render(post.text)
    content = f"{text}\n{marker(post.key)}".lstrip("\n")
    room = LIMIT - _length(content)
    people = _people(post)
    while len(tags := " ".join(f"<@{each}>" for each in people)) >= room and people:
        people.pop()
    if people:  # a heading, a list or a code block must start its own line
        content = tags + (" " if text[:1].isalpha() else "\n") + content
    return {
        "content": content,
        "allowed_mentions": {"parse": [], "users": people if ping else []},
        "components": _buttons(post.choices),
        "flags": 1 << 2,  # no previews: Discord would fetch each address that the agent wrote
    }


def _people(post: Post) -> list[str]:
    wanted = dict.fromkeys([*[post.to.sender] * post.notify, *post.mentions])
    return [each for each in wanted if re.fullmatch(snowflakes.PATTERN, each)]


def _buttons(choices: tuple[Choice, ...]) -> list[dict[str, Any]]:
    buttons = [
        {"type": 2, "style": 2, "label": c.label[:_LONGEST_LABEL] or c.value, "custom_id": c.value}
        for c in choices
    ]
    starts = range(0, len(buttons), _BUTTONS_PER_ROW)[:_ROWS]
    return [{"type": 1, "components": buttons[n : n + _BUTTONS_PER_ROW]} for n in starts]


def _table(rows: list[list[str]]) -> str:
    """Draw a narrow table as a grid in a code block, and a wide one as a list of its rows."""
    heading, *body = rows
    bare = [[_without_emphasis(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip_longest(*bare, fillvalue="")]
    needs_markdown = any("](" in cell or "```" in cell for row in rows for cell in row)
    if sum(widths) + 2 * len(widths) <= _WIDEST_GRID and not needs_markdown:
        bare.insert(1, ["-" * width for width in widths])
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in bare)
        return "\n".join(["```", *lines, "```"])
    # Repeating long headings in every row would multiply the text.
    if not body or sum(map(len, heading)) > _WIDEST_GRID or len(heading) > min(map(len, body)):
        return "\n".join(f"- {' | '.join(row)}" for row in rows)
    return "\n".join(f"- {_labelled(bare[0], row)}" for row in body)


def _labelled(heading: list[str], row: list[str]) -> str:
    pairs = zip_longest(heading, row, fillvalue="")
    return " · ".join(f"**{label}:** {cell}" if label else cell for label, cell in pairs)


def _without_emphasis(cell: str) -> str:
    whole = re.fullmatch(r"\*\*([^*]+)\*\*|`([^`]+)`", cell)
    return whole[1] or whole[2] if whole else cell


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def _length(text: str) -> int:
    """Count in UTF-16, the stricter of the two ways in which Discord may count."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
