"""Turns a `Post` into a message's content: Markdown that Slack renders, and that pings nobody."""

import re
from dataclasses import replace
from html import escape

from connector.chats.slack.api import Json
from connector.ports import Choice, Post

MAX_MARKDOWN = 11_900  # Slack takes 12,000, and does not say in what unit: we count UTF-16
MAX_SUMMARY_BYTES = 3_900
MAX_SECTION = 1_500  # characters, which is at most 3,000 in UTF-16
MAX_BREAKS = 22  # each can add two blocks once Slack expands the Markdown, and 50 is its limit
MAX_BUTTONS = 25
MAX_LABEL = 75

_PERSON_ID = re.compile(r"[UW][A-Z0-9_]+")
_BREAK = re.compile(r"^ {0,3}(?:#{1,6} |```|~~~|[-*_|:][-*_|: ]{2,}$)", re.MULTILINE)
_PING = re.compile(
    r"""
    # What opens <!channel> or <@U1>, in any way that Markdown can spell it, or links to one.
    # Comments and doctypes are no pings, and code should stay fit to copy.
      (?: < | &lt; | &\#0*60; | &\#x0*3c; | \]\( )
      (?= \\?@ | \\?!(?!--|\[|doctype) | &(?:\#|excl;|commat;) )
    | (?: @ | &commat; | &\#0*64; | &\#x0*40; ) (?= (?:here|channel|everyone|group) (?![a-z0-9]) )
    """,
    re.IGNORECASE | re.VERBOSE,
)


def defuse(text: str) -> str:
    """Break each ping with a zero-width space. How Slack reads escapes in Markdown is unknown."""
    return _PING.sub("\\g<0>\u200b", text)


def fits(markdown: str) -> bool:
    units = len(defuse(markdown).encode("utf-16-le", "replace")) // 2
    return units <= MAX_MARKDOWN and len(_BREAK.findall(markdown)) <= MAX_BREAKS


def content(post: Post, *, plain: bool = False) -> Json:
    """Build the arguments for a post or an update. `text` is what notifications show."""
    text = defuse(post.text) if post.text.strip() else "\u200b"
    blocks: list[Json] = [{"type": "markdown", "text": text}]
    if plain:
        pieces = (text[at : at + MAX_SECTION] for at in range(0, len(text), MAX_SECTION))
        blocks = [_section({"type": "plain_text", "text": piece}) for piece in pieces]
    people = dict.fromkeys([*([post.to.sender] if post.notify else []), *post.mentions])
    if pings := " ".join(f"<@{each}>" for each in people if _PERSON_ID.fullmatch(each)):
        blocks.insert(0, _section({"type": "mrkdwn", "text": pings, "verbatim": True}))
    if post.choices:
        buttons = [_button(choice) for choice in post.choices[:MAX_BUTTONS]]
        blocks.append({"type": "actions", "elements": buttons})
    return {"text": _summary(pings, text), "blocks": blocks}


def without_empty_file(post: Post) -> Post:
    """Turn a post of an empty file, which Slack does not take, into a remark."""
    if post.file is None or post.file.content:
        return post
    name = post.file.name.replace("`", "'")
    return replace(post, file=None, text=f"`{name}` is empty, so there is no file to attach.")


def _section(text: Json) -> Json:
    return {"type": "section", "text": text}


def _button(choice: Choice) -> Json:
    label = choice.label.strip() or choice.value
    if len(units := label.encode("utf-16-le", "replace")) > 2 * MAX_LABEL:
        label = units[: 2 * (MAX_LABEL - 1)].decode("utf-16-le", "ignore") + "…"
    text = {"type": "plain_text", "text": label}
    return {"type": "button", "text": text, "action_id": choice.value, "value": choice.value}


def _summary(pings: str, text: str) -> str:
    encoded = f"{pings} {escape(text, quote=False)}".lstrip(" ").encode(errors="replace")
    return re.sub(r"&\w*$", "", encoded[:MAX_SUMMARY_BYTES].decode(errors="ignore"))
