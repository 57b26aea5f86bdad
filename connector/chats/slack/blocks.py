"""What a message shows besides its `text`: Block Kit layouts, and cards ("attachments"). No I/O.

All of it becomes text in Slack's own notation, with `<@U1>` and `&lt;`, as `text` is. Slack keeps
adding kinds of block, so any shape is taken, and one that yields no words is named as unread.
"""

import re
from collections.abc import Iterable
from html import escape
from typing import Any

MAX_DEPTH = 16

# Where blocks and cards keep their words, in the order in which Slack shows them.
_WORDY_KEYS = (
    *("pretext", "title", "subtitle", "label", "text", "body", "description", "details", "output"),
    *("fields", "elements", "blocks", "child_blocks", "tasks", "options", "accessory", "actions"),
    *("caption", "footer"),
)
_RUNNING_TEXT = ("rich_text_section", "rich_text_preformatted", "rich_text_quote")
_BAR_OR_LINK = re.compile(r"\||(?P<link><[^<>]*+>)")  # a link has a bar of its own
_NO_PREVIEW = "[no preview available]"


def render(node: Any, depth: int = 0) -> str:
    """Extract the words from a block, an element, or a list of them."""
    if isinstance(node, str):
        return node
    if depth > MAX_DEPTH:
        return _unread("a layout that is nested too deeply")
    if isinstance(node, list):
        return _lines(render(item, depth + 1) for item in node)
    if not isinstance(node, dict):
        return ""
    kind = _string(node, "type")
    if (words := _inline(kind, node)) is not None:
        return words
    if isinstance(node.get("rows"), list):
        return _lines([render(node.get("caption"), depth + 1), _table(node["rows"], depth)])
    parts = (render(child, depth + 1) for child in _children(node))
    if kind in _RUNNING_TEXT:
        return _set_off(kind, "".join(parts))
    if kind == "rich_text_list":
        return _lines(f"- {part}" for part in parts)
    words = _lines([*parts, _link(node, "title_url"), _link(node, "url")])
    if kind in ("image", "video"):
        return _lines([words, _unread(f"{kind} {_string(node, 'alt_text')}")])
    return words or ("" if kind in ("", "divider", "rich_text") else _unread(f"a {kind} block"))


def render_card(card: Any) -> str:
    """Render a card. A preview holds someone else's words, so it is quoted under their name."""
    if not isinstance(card, dict):
        return ""
    shared = [item.get("message") for item in _dicts(card.get("message_blocks"))]
    # A shared message's `text` has the same words as its blocks, but not their tables.
    words = _lines([render(card), render(beyond_text(shared) if card.get("text") else shared)])
    if not words and (fallback := _string(card, "fallback")) != _NO_PREVIEW:
        words = fallback
    files = (_unread(f"file {_string(file, 'name')}") for file in _dicts(card.get("files")))
    image = _unread("image") if card.get("image_url") else ""
    words = _lines([words, _link(card, "title_link"), *files, image])
    author = _string(card, "author_name") or _string(card, "author_subname")
    if _is_shared_message(card):
        heading = f"{author or 'Someone'} wrote, in another message:"
    elif page := _previewed_page(card):
        heading = f"Preview of {page}:"
    else:
        return _lines([author, words]) or _unread("a card")
    return _quoted(f"{heading}\n{words or _unread('its content')}")


def own_cards(cards: list[Any]) -> list[Any]:
    """List the cards that hold the sender's own words, as a preview does not."""
    return [c for c in _dicts(cards) if not _is_shared_message(c) and not _previewed_page(c)]


def shared_messages(message: dict[str, Any]) -> int:
    """Count the other messages that this one shows."""
    return sum(map(_is_shared_message, _dicts(message.get("attachments"))))


def beyond_text(messages: list[Any]) -> list[Any]:
    """List the blocks of people's messages that their `text` does not repeat."""
    blocks = (block for message in _dicts(messages) for block in _dicts(message.get("blocks")))
    return [block for block in blocks if block.get("type") != "rich_text"]


def _is_shared_message(card: dict[str, Any]) -> bool:
    return bool(card.get("is_msg_unfurl") or card.get("is_share"))


def _previewed_page(card: dict[str, Any]) -> str:
    return _link(card, "from_url") or _link(card, "original_url") or _link(card, "app_unfurl_url")


def _inline(kind: str, node: dict[str, Any]) -> str | None:
    match kind:
        case "markdown" | "plain_text" | "raw_text" | "text":  # these hold no entities
            return escape(_string(node, "text"), quote=False)
        case "raw_number":
            return _string(node, "text") or _string(node, "value")
        case "user":
            return f"<@{_string(node, 'user_id')}>"
        case "channel":
            return f"<#{_string(node, 'channel_id')}>"
        case "usergroup" | "broadcast":
            return f"<!{_string(node, 'usergroup_id') or _string(node, 'range')}>"
        case "link":
            return f"<{_string(node, 'url')}|{escape(_string(node, 'text'), quote=False)}>"
        case "emoji":
            return f":{_string(node, 'name')}:"
        case "date" | "color":
            return _string(node, "fallback") or _string(node, "value") or None
    return None


def _children(node: dict[str, Any]) -> Iterable[Any]:
    for key in _WORDY_KEYS:
        yield from child if isinstance(child := node.get(key), list) else [child]
    if "type" not in node:  # a card's field. An element's `value` is hidden from readers
        yield _string(node, "value")


def _set_off(kind: str, words: str) -> str:
    if kind == "rich_text_preformatted":
        return f"```\n{words}\n```"
    return _quoted(words) if kind == "rich_text_quote" else words


def _table(rows: list[Any], depth: int) -> str:
    """Make a Markdown table. Only its heading is padded, so its size follows that of its cells."""

    def text_of(cell: Any) -> str:
        words = " ".join(render(cell, depth + 1).split())
        return _BAR_OR_LINK.sub(lambda found: found["link"] or "\\|", words)

    table = [[text_of(cell) for cell in row] for row in rows if isinstance(row, list)]
    if not table:
        return ""
    width = max(map(len, table))
    heading = table[0] + [""] * (width - len(table[0]))
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * width, *table[1:]])


def _string(node: dict[str, Any], key: str) -> str:
    value = node.get(key)
    return str(value) if isinstance(value, str | int | float) else ""


def _link(node: dict[str, Any], key: str) -> str:
    return f"<{address}>" if (address := _string(node, key)) else ""


def _dicts(items: Any) -> list[dict[str, Any]]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _lines(parts: Iterable[str]) -> str:
    return "\n".join(filter(None, parts))


def _quoted(words: str) -> str:
    return "\n".join(f"&gt; {line}" for line in words.splitlines())


def _unread(what: str) -> str:
    return f"[Not read: {what.strip()}]"
