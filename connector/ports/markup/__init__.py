"""Markdown on its way to a chat, and rich text on its way from one.

Both come from outside, so no input may stall us or lose words. What is too long or too deep to
format arrives as plain text instead. Long text takes a while: call these in a thread.
"""

from connector.ports.markup.fences import with_simple_fences
from connector.ports.markup.rendering import (
    MAX_BRACKETS,
    MAX_NESTING,
    MAX_PART,
    estimate_tags,
    to_html,
)
from connector.ports.markup.rich_text import (
    MAX_HTML,
    MAX_TAGS,
    to_markdown,
    to_plain_text,
    too_much_html,
)
from connector.ports.markup.splitting import split
from connector.ports.markup.tables import replace_tables

__all__ = [
    "MAX_BRACKETS",
    "MAX_HTML",
    "MAX_NESTING",
    "MAX_PART",
    "MAX_TAGS",
    "estimate_tags",
    "replace_tables",
    "split",
    "to_html",
    "to_markdown",
    "to_plain_text",
    "too_much_html",
    "with_simple_fences",
]
