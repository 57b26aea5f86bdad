"""Turns what was said in Slack into a `Message`. No I/O."""

import re
from collections.abc import Mapping
from typing import Any

from connector.chats.slack.api import Identity
from connector.chats.slack.payloads import Posted
from connector.ports import Attachment, Message

_TOKEN = re.compile(r"<([^<>|]++)(?:\|([^<>]*+))?>")
_PERSON = re.compile(r"<@(\w++)(?:\|[^<>]*+)?>")
_WORDY_KEYS = ("pretext", "title", "text", "value", "fields", "elements", "blocks", "rows")
_RUNNING_TEXT = ("rich_text_section", "rich_text_preformatted", "rich_text_quote")
MAX_DEPTH = 12


def people_in(posted: Posted) -> list[str]:
    """List whose names `to_message` needs: only the first few, as there may be hundreds."""
    return [*filter(None, [posted.user]), *_PERSON.findall(posted.text)[:10]]


def is_ours(posted: Posted, bot: Identity) -> bool:
    return posted.user == bot.user_id or (not posted.user and posted.bot_id == bot.bot_id != "")


def to_message(posted: Posted, bot: Identity, names: Mapping[str, str]) -> Message:
    # Matched before entities are decoded, so that typing "<@U…>" by hand is no mention.
    mentioned = bot.user_id in _PERSON.findall(posted.text)
    ours = is_ours(posted, bot)
    sender = posted.user or posted.bot_id
    thread = posted.thread_ts or posted.ts
    bot_name = posted.username or str(posted.bot_profile.get("name") or "")
    return Message(
        channel=posted.channel,
        thread=thread,
        message_id=posted.ts,
        sender=sender,
        sender_name=names.get(sender) or bot_name or sender,
        text=_readable(_words(posted), bot, names),
        # An edit can add a mention. It cannot make an old "yes" the answer to a new question.
        made_at=posted.changed_at if mentioned else posted.written_at,
        url=_permalink(posted, bot),
        addressed=not ours and (mentioned or posted.channel.startswith("D")),
        from_bot=ours or bool(posted.bot_id) or posted.user == "USLACKBOT",
        ours=ours,
        opens_thread=thread == posted.ts,
        attachments=tuple(
            Attachment(
                file.name or file.id,
                file.size,
                {"id": file.id, "url": file.url_private_download or file.url_private},
            )
            for file in posted.files
        ),
    )


def _permalink(posted: Posted, bot: Identity) -> str:
    if not bot.workspace_url:
        return ""
    link = (
        f"{bot.workspace_url.rstrip('/')}/archives/{posted.channel}/p{posted.ts.replace('.', '')}"
    )
    return f"{link}?thread_ts={posted.thread_ts}" if posted.thread_ts else link


def _words(posted: Posted) -> str:
    """Return the message's text. A program's may be in its blocks rather than in `text`."""
    if posted.bot_id:
        cards = (_flatten(card) or str(card.get("fallback", "")) for card in posted.attachments)
        return "\n".join([_flatten(posted.blocks) or posted.text, *cards])
    forwarded = _flatten([card.get("text") for card in posted.attachments if card.get("is_share")])
    return "\n".join([posted.text, *(f"> {line}" for line in forwarded.splitlines())])


def _flatten(node: Any, gap: str = "\n", depth: int = 0) -> str:
    """Extract the text from any Block Kit layout."""
    if isinstance(node, str):
        return node
    if depth > MAX_DEPTH:
        return ""
    if isinstance(node, list):
        return gap.join(filter(None, (_flatten(item, gap, depth + 1) for item in node)))
    if not isinstance(node, dict):
        return ""
    match node.get("type"):
        case "user":
            return f"<@{node.get('user_id')}>"
        case "link":
            return f"<{node.get('url')}|{node.get('text', '')}>"
        case "markdown" | "text" | "plain_text":  # these hold text as it is, with no entities
            return str(node.get("text", "")).replace("&", "&amp;").replace("<", "&lt;")
    gap = "" if node.get("type") in _RUNNING_TEXT else "\n"
    return _flatten([node.get(key) for key in _WORDY_KEYS], gap, depth + 1)


def _readable(text: str, bot: Identity, names: Mapping[str, str]) -> str:
    def spell_out(token: re.Match[str]) -> str:
        target, label = token[1], token[2]
        match target[0]:
            case "@":
                return f"@{names.get(target[1:]) or label or target[1:]}"
            case "#":
                return f"#{label or target[1:]}"
            case "!":
                return label or f"@{target[1:]}"
        # Slack links whatever looks like an address, `setup.py` included. Give back what was typed.
        if label and target in (label, f"http://{label}", f"mailto:{label}"):
            return label
        return f"[{label}]({target})" if label else target

    text = re.sub(rf"<@{re.escape(bot.user_id)}(?:\|[^<>]*+)?>[:,]? ?", "", text)
    text = _TOKEN.sub(spell_out, text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()
