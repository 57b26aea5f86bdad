"""What a message's content says, and to whom."""

import re
from collections.abc import Mapping
from urllib.parse import unquote

from connector.chats.matrix.events import MARKER, Json, dig, storable
from connector.ports import Attachment, markup

_FILES = ("m.file", "m.image", "m.audio", "m.video")
_LINK = re.compile(r"<a\s(?P<attributes>[^<>]*+)>[^<]*+</a>[:,]? ?")
_PILL = re.compile(r"""href=["']https://matrix\.to/#/(?P<user>(?:@|%40)[^"'?]*+)""")
_USER_ID = re.compile(r"(?<![\w/])@[\w.=/+-]{1,255}+:[\w-]++(?>(?:\.[\w-]++)*)(?::\d++)?", re.ASCII)
_QUOTED_LINE = re.compile(r"^>.*", re.MULTILINE)
_REPLY_FALLBACK = re.compile(r"\A> (?:\* )?<@.*\n(?>(?:>.*\n)*)")
_OPENING_PILL = re.compile(r"[*_]{0,3}\[[^\]]*+\]\(https://matrix\.to/#/(?:@|%40)")
_MOST_MENTIONS = 100


def mentions(content: Json, user: str) -> bool:
    if user in listed(content):
        return True
    # Where `m.mentions` is present, pills do not count: one may be in a forwarded message.
    if "m.mentions" not in content and user in _pills(content):
        return True
    return _types_id(content, user)


def names(content: Json, user: str) -> bool:
    """Whether the words themselves mention the user. A reply may only list them."""
    return user in _pills(content) or _types_id(content, user)


def listed(content: Json) -> list[str]:
    users = dig(content, list, "m.mentions", "user_ids")
    return [user for user in users if isinstance(user, str)]


def others_mentioned(content: Json, me: str) -> tuple[str, ...]:
    typed = _USER_ID.findall(_QUOTED_LINE.sub("", _body(content)))
    users = dict.fromkeys([*_pills(content), *typed, *listed(content)])
    others = [storable(user) for user in users if user != me and user.startswith("@")]
    return tuple(others[:_MOST_MENTIONS])


def text_of(content: Json, user: str, name: str = "") -> str:
    """Return the text as Markdown, without the mention of `user` or the quote in a reply.

    Only one mention is removed, since a second is part of what is said. `name` is the user's
    display name, which is all that a client without HTML writes.
    """
    if formatted := html_of(content):
        pill = next((link for link in _LINK.finditer(formatted) if _user_of(link) == user), None)
        text = markup.to_markdown(_without(pill, formatted))
        mention = None if pill else _typed_mention(text, user)
    else:
        text = _body(content)
        mention = _typed_mention(text, user) or _name_in(text, name, content)
    return storable(_without(mention, text).strip())


def may_use_name(content: Json, user: str) -> bool:
    """Whether the user may be mentioned by display name alone."""
    return user in listed(content) and not html_of(content)


def opens_with(content: Json, user: str) -> bool:
    """Whether the first words mention the user, by a pill or by id."""
    link = _LINK.match(html_of(content).lstrip().removeprefix("<p>"))
    return _user_of(link) == user if link else _body(content).lstrip().startswith(user)


def first_words(text: str) -> str:
    """Return the text from its first words after any quotation."""
    return _QUOTED_LINE.sub("", text).lstrip()


def opens_with_id(words: str) -> bool:
    """Whether Markdown opens with a pill, a user's id or a call to the whole room."""
    return bool(_OPENING_PILL.match(words) or _USER_ID.match(words) or re.match(r"@room\b", words))


def opens_with_name(words: str, members: Mapping[str, str], content: Json) -> bool:
    """Whether a member's name opens the words: after an @, or as a mention without HTML."""
    opening, meant = words[:300].casefold(), set(listed(content))

    def opens(name: str) -> bool:
        name = name.casefold()
        return opening.startswith(name) and not opening[len(name) :][:1].isalnum()

    return any(
        opens(user.partition(":")[0])
        or (name and (opens(f"@{name}") or (user in meant and opens(name))))
        for user, name in members.items()
    )


def is_from_bot(content: Json) -> bool:
    return content.get("msgtype") == "m.notice" or MARKER in content


def attachments_of(content: Json) -> tuple[Attachment, ...]:
    if content.get("msgtype") not in _FILES:
        return ()

    def text(*keys: str) -> str:
        return storable(dig(content, str, *keys))

    if dig(content, dict, "file"):
        keys = {
            "key": text("file", "key", "k"),
            "iv": text("file", "iv"),
            "hash": text("file", "hashes", "sha256"),
        }
        ref: Json = {"url": text("file", "url"), "keys": keys}
    else:
        ref = {"url": text("url")}
    name = text("filename") or text("body")
    return (Attachment(name, dig(content, int, "info", "size") or None, ref),)


def html_of(content: Json) -> str:
    if content.get("format") != "org.matrix.custom.html":
        return ""
    return dig(content, str, "formatted_body").rpartition("</mx-reply>")[2]


def _body(content: Json) -> str:
    body = dig(content, str, "body")
    if content.get("msgtype") in _FILES and dig(content, str, "filename") in ("", body):
        return ""  # the file's name, not a caption
    if (place := dig(content, str, "geo_uri")) not in body:
        body = f"{body} ({place})"
    return _REPLY_FALLBACK.sub("", body)


def _pills(content: Json) -> list[str]:
    return [user for link in _LINK.finditer(html_of(content)) if (user := _user_of(link))]


def _user_of(link: re.Match[str]) -> str | None:
    pill = _PILL.search(link["attributes"])
    return unquote(pill["user"]) if pill else None


def _types_id(content: Json, user: str) -> bool:
    return _typed_mention(_body(content), user) is not None


def _typed_mention(text: str, user: str) -> re.Match[str] | None:
    """Find the whole id: not in a quotation, a longer server name or a link."""
    typed = rf"(?<![\w/]){re.escape(user)}(?![\w-]|[.:]\w)[:,]? ?"
    found = re.finditer(rf"(?P<quote>^>.*)|{typed}", text, re.IGNORECASE | re.MULTILINE)
    return next((match for match in found if not match["quote"]), None)


def _name_in(text: str, name: str, content: Json) -> re.Match[str] | None:
    if not name:
        return None
    name = re.escape(name)
    forms = [rf"\A{name}[:,]\s*", rf"(?<!\w)@{name}(?![\w-])[:,]? ?"]
    # A reply lists its target without naming them, so there a bare name is an ordinary word.
    relation = dig(content, dict, "m.relates_to")
    if "m.in_reply_to" not in relation or relation.get("is_falling_back"):
        forms.append(rf"\A{name}(?:\s+|\Z)")
    return next(filter(None, (re.search(form, text, re.IGNORECASE) for form in forms)), None)


def _without(part: re.Match[str] | None, text: str) -> str:
    return text[: part.start()] + text[part.end() :] if part else text
