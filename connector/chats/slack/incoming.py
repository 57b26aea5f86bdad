"""Turns what was said in Slack into a `Message`, and its `Edit`. No I/O."""

import re
from collections.abc import Mapping

from connector.chats.slack import blocks, emoji
from connector.chats.slack.api import Identity
from connector.chats.slack.payloads import Posted
from connector.chats.slack.timestamps import from_ts
from connector.ports import Attachment, Edit, Message

_TOKEN = re.compile(r"<([^<>|]++)(?:\|([^<>]*+))?>")
_PERSON = re.compile(r"<@(\w++)(?:\|[^<>]*+)?>")
_MENTION = re.compile(rf"{_PERSON.pattern}[:,]? ?")
# A person, a group or everyone, after any quoted lines.
_FIRST_ADDRESSEE = re.compile(
    r"(?>(?:\s*+&gt;.*+)*)\s*+<(?:@(\w++)|!subteam|!here|!channel|!everyone)"
)


def people_in(posted: Posted) -> list[str]:
    """List whose names `to_message` needs: only the first few, as there may be hundreds."""
    return [*filter(None, [posted.user]), *_PERSON.findall(posted.text)[:10]]


def is_ours(posted: Posted, bot: Identity) -> bool:
    return posted.user == bot.user_id or (not posted.user and posted.bot_id == bot.bot_id != "")


def to_message(posted: Posted, bot: Identity, names: Mapping[str, str]) -> Message:
    # Matched before entities are decoded, so that typing "<@U…>" by hand is no mention.
    own_words = _own_words(posted)
    own_cards = blocks.render(blocks.own_cards(posted.attachments)) if posted.bot_id else ""
    people = dict.fromkeys(_PERSON.findall(f"{own_words} {posted.text} {own_cards}"))
    mentioned = not bot.ids.isdisjoint(people)
    addressee = _FIRST_ADDRESSEE.match(own_words)
    cards = map(blocks.render_card, posted.attachments)
    ours = is_ours(posted, bot)
    thread = posted.thread_ts or posted.ts
    bot_name = posted.username or str(posted.bot_profile.get("name") or "")
    return Message(
        channel=posted.channel,
        thread=thread,
        message_id=posted.ts,
        sender=posted.sender,
        sender_name=names.get(posted.user) or bot_name or posted.sender,
        text=_readable("\n".join([_without(bot, own_words), *cards]), names),
        # An edit can add a mention. It cannot make an old "yes" the answer to a new question.
        made_at=posted.changed_at if mentioned else posted.written_at,
        url=_permalink(posted, bot),
        addressed=not ours and (mentioned or posted.channel.startswith("D")),
        from_bot=ours or bool(posted.bot_id) or posted.user == "USLACKBOT",
        ours=ours,
        opens_thread=thread == posted.ts,
        attachments=tuple(
            Attachment(
                file.name or file.title or file.id,
                file.size,
                {"id": file.id, "url": file.url_private_download or file.url_private},
            )
            for file in posted.files
        ),
        mentions=tuple(person for person in people if person not in bot.ids),
        to_other=addressee is not None and addressee[1] not in bot.ids,
    )


def to_edit(posted: Posted, message: Message) -> Edit | None:
    """Return the message's latest edit. A preview that Slack adds later counts as the sender's."""
    edited = posted.edited
    if edited and edited.ts:
        by_sender = edited.user and edited.user in (posted.user, posted.bot_id)
        editor = posted.sender if by_sender else edited.user or None
    elif posted.previewed_ts:
        editor = posted.sender
    else:
        return None
    return Edit(
        channel=posted.channel,
        message_id=posted.ts,
        editor=editor,
        text=message.text,
        made_at=from_ts(posted.previewed_ts) if posted.previewed_ts else posted.changed_at,
    )


def _permalink(posted: Posted, bot: Identity) -> str:
    if not bot.workspace_url:
        return ""
    link = (
        f"{bot.workspace_url.rstrip('/')}/archives/{posted.channel}/p{posted.ts.replace('.', '')}"
    )
    return f"{link}?thread_ts={posted.thread_ts}" if posted.thread_ts else link


def _own_words(posted: Posted) -> str:
    """Return what the sender wrote. A program's `text` shows only if it has no blocks."""
    if posted.bot_id:
        return blocks.render(posted.blocks) or posted.text
    extras = blocks.render(blocks.beyond_text([{"blocks": posted.blocks}]))
    return "\n".join(filter(None, [posted.text, extras]))


def _without(bot: Identity, text: str) -> str:
    return _MENTION.sub(lambda found: "" if found[1] in bot.ids else found[0], text)


def _readable(text: str, names: Mapping[str, str]) -> str:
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

    text = emoji.as_typed(_TOKEN.sub(spell_out, text))
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()
