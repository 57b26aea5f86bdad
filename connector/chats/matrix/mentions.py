"""What a message's content says, and whether it says it to the bot."""

import re
from urllib.parse import unquote

from connector.chats.matrix.events import MARKER, Json, dig, storable
from connector.ports import Attachment, markup

_FILES = ("m.file", "m.image", "m.audio", "m.video")
_LINK = re.compile(r"<a\s(?P<attributes>[^<>]*+)>[^<]*+</a>[:,]? ?")
_PILL = re.compile(r"""href=["']https://matrix\.to/#/(?P<user>[^"'?]*+)""")
_QUOTED_LINE = re.compile(r"^>.*", re.MULTILINE)
_REPLY_FALLBACK = re.compile(r"\A> (?:\* )?<@.*\n(?:>.*\n)*+")


def mentions(content: Json, user: str) -> bool:
    if user in dig(content, list, "m.mentions", "user_ids"):
        return True
    # Where `m.mentions` is present, pills do not count: one may be in a forwarded message.
    if "m.mentions" not in content:
        links = _LINK.finditer(_html(content))
        if any(_is_pill(link, user) for link in links):
            return True
    return bool(_typed_id(user).search(_QUOTED_LINE.sub("", _body(content))))


def text_of(content: Json, user: str) -> str:
    """Return the text as Markdown, without mentions of `user` or the quote in a reply."""
    if formatted := _html(content):
        rest = _LINK.sub(lambda link: "" if _is_pill(link, user) else link[0], formatted)
        text = markup.to_markdown(rest)
    else:
        text = _body(content)
    return storable(_typed_id(user).sub("", text).strip())


def may_start_with_name(content: Json) -> bool:
    """Whether the text may open with our display name, as a mention without HTML does."""
    return bool(dig(content, list, "m.mentions", "user_ids")) and not _html(content)


def without_name(text: str, name: str) -> str:
    return re.sub(rf"\A@?{re.escape(name)}(?:[:,]\s*|\s+|\Z)", "", text, flags=re.IGNORECASE)


def is_from_bot(content: Json) -> bool:
    return content.get("msgtype") == "m.notice" or MARKER in content


def attachments_of(content: Json) -> tuple[Attachment, ...]:
    if content.get("msgtype") not in _FILES:
        return ()
    name = dig(content, str, "filename") or dig(content, str, "body")
    if locked := dig(content, dict, "file"):
        keys = {
            "key": dig(locked, str, "key", "k"),
            "iv": dig(locked, str, "iv"),
            "hash": dig(locked, str, "hashes", "sha256"),
        }
        ref: Json = {"url": dig(locked, str, "url"), "keys": keys}
    else:
        ref = {"url": dig(content, str, "url")}
    return (Attachment(storable(name), dig(content, int, "info", "size") or None, ref),)


def _body(content: Json) -> str:
    body = dig(content, str, "body")
    if content.get("msgtype") in _FILES and dig(content, str, "filename") in ("", body):
        return ""  # the file's name, not a caption
    return _REPLY_FALLBACK.sub("", body)


def _html(content: Json) -> str:
    if content.get("format") != "org.matrix.custom.html":
        return ""
    return dig(content, str, "formatted_body").rpartition("</mx-reply>")[2]


def _is_pill(link: re.Match[str], user: str) -> bool:
    pill = _PILL.search(link["attributes"])
    return pill is not None and unquote(pill["user"]) == user


def _typed_id(user: str) -> re.Pattern[str]:
    """Match the whole id: not the start of a longer server name, nor a part of a link."""
    return re.compile(rf"(?<![\w/]){re.escape(user)}(?![\w-]|[.:]\w)[:,]? ?", re.IGNORECASE)
