"""From a message as Discord has it to the port's `Message`. No I/O."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from connector.chats.discord import outgoing, snowflakes
from connector.chats.discord.payloads import (
    STARTS_THREADS,
    Body,
    Channel,
    Kind,
    Posted,
    Role,
    Upload,
)
from connector.ports import Attachment, Edit, Message

# Code comes first, because a tag inside it is shown as it was typed.
_CODE_OR_TAG = re.compile(
    r"```.*?```|`[^`]+`"
    r"|<(?P<kind>@[!&]?|#|a?:\w{1,32}:|t:)(?P<id>[0-9]{1,20})(?::[a-zA-Z])?>(?P<gap>[,:]? ?)",
    re.DOTALL,
)
_OPENING_MENTION = re.compile(r"(?>(?:>.*+\n|\s)*)(?:<@[!&]?([0-9]{1,20})>|@everyone|@here)")
_VISIBLE_KEYS = ("title", "description", "name", "value", "text", "content", "label", "url")
_DEEPEST = 8  # Discord's own layouts nest less than this


@dataclass(frozen=True, slots=True)
class Place:
    """A channel, thread or direct chat, with what the tags in its messages stand for."""

    channel: Channel
    bot: int
    roles: Sequence[Role]
    known_channels: Mapping[int, Channel]

    @property
    def our_ids(self) -> set[int]:
        """The bot's id, and that of the role which Discord made for it under the same name."""
        own_roles = (role.id for role in self.roles if role.tags.get("bot_id") == str(self.bot))
        return {self.bot, *own_roles}


def to_message(posted: Posted, place: Place) -> Message:
    channel, ours = place.channel, posted.author.id == place.bot
    # The thread that an answer opens on a message will have that message's id.
    thread = posted.id if channel.type in STARTS_THREADS else channel.id
    pinged = [user.id for user in posted.mentions]
    tagged = [int(m["id"]) for m in _CODE_OR_TAG.finditer(posted.content) if _is_mention(m)]
    mentions_us = not place.our_ids.isdisjoint([*pinged, *posted.mention_roles, *tagged])
    people = dict.fromkeys([*(each for each in tagged if each in pinged), *pinged])
    return Message(
        channel=str(channel.home),
        thread=str(thread),
        message_id=str(posted.id),
        sender=str(posted.webhook_id or posted.author.id),
        sender_name=posted.author.name,
        text=_text(posted, place, ours),
        made_at=snowflakes.time_of(posted.id),
        url=f"https://discord.com/channels/{channel.guild_id or '@me'}/{channel.id}/{posted.id}",
        addressed=mentions_us or channel.type == Kind.DIRECT,
        from_bot=posted.author.bot or posted.webhook_id is not None,
        ours=ours,
        opens_thread=thread == posted.id,
        attachments=tuple(_attachment(upload, posted) for upload in posted.uploads),
        ref={"in": str(channel.id)},
        mentions=tuple(str(each) for each in people if each != place.bot),
        to_other=_is_to_other(posted, place, mentions_us),
        reply_to=str(posted.reply_to) if posted.reply_to else None,
    )


def to_edit(message: Message, edited_at: datetime) -> Edit:
    return Edit(
        channel=message.channel,
        message_id=message.message_id,
        editor=message.sender,  # Discord lets nobody else change the words
        text=message.text,
        made_at=edited_at,
    )


def _is_mention(match: re.Match[str]) -> bool:
    return (match["kind"] or "").startswith("@")


def _is_to_other(posted: Posted, place: Place, mentions_us: bool) -> bool:
    if opening := _OPENING_MENTION.match(posted.content):
        return int(opening[1] or 0) not in place.our_ids
    # A reply that pings shows that person's name above its words.
    target = posted.referenced_message
    pings_target = target is not None and any(u.id == target.author.id for u in posted.mentions)
    return pings_target and not mentions_us


def _text(posted: Posted, place: Place, ours: bool) -> str:
    """Put all that a reader sees into words. What the sender did not type is quoted."""
    words = outgoing.words_of(posted.content) if ours else posted.content
    shown = [] if ours else _rich_parts(posted, place)
    for forwarded in (snapshot.message for snapshot in posted.message_snapshots):
        parts = [_with_names(forwarded.content, forwarded, place), *_rich_parts(forwarded, place)]
        shown.append("\n".join(["Forwarded:", *filter(None, parts)]))
    if posted.id == place.channel.id:  # it opens a forum post
        shown.append(f"Title: {place.channel.name}")
    quoted = ("\n".join(f"> {line}" for line in part.splitlines()) for part in shown)
    return "\n\n".join(filter(None, [_with_names(words, posted, place).strip(), *quoted]))


def _rich_parts(body: Body, place: Place) -> list[str]:
    parts = {
        "Embedded": body.embeds,
        "Shown": body.components,
        "Poll": body.poll,
        "Sticker": body.sticker_items,
    }
    found = {label: "\n".join(_visible(part)) for label, part in parts.items()}
    return [f"{label}: {_with_names(text, body, place)}" for label, text in found.items() if text]


def _visible(part: Any, depth: int = 0) -> Iterator[str]:
    if depth > _DEEPEST:
        yield "[more, which was not read]"
    elif isinstance(part, list):
        for each in part:
            yield from _visible(each, depth + 1)
    elif isinstance(part, dict):
        yield from (part[key] for key in _VISIBLE_KEYS if isinstance(part.get(key), str))
        yield from _visible([v for v in part.values() if isinstance(v, list | dict)], depth)


def _with_names(text: str, body: Body, place: Place) -> str:
    """Replace each tag with what it shows, and take out those that mention the bot."""
    our_ids = place.our_ids
    names = {role.id: role.name for role in place.roles}
    names |= {user.id: user.name for user in body.mentions}

    def shown(match: re.Match[str]) -> str:
        if not (kind := match["kind"]):
            return match[0]
        number, gap = int(match["id"]), match["gap"]
        if _is_mention(match):
            return "" if number in our_ids else f"@{names.get(number, number)}{gap}"
        if kind == "#":
            channel = place.known_channels.get(number)
            return f"#{channel.name if channel else number}{gap}"
        if kind != "t:":
            return kind.removeprefix("a") + gap  # a server's own emoji
        if number < 2**32:
            return f"{datetime.fromtimestamp(number, UTC):%Y-%m-%d %H:%M} UTC{gap}"
        return match[0]

    return _CODE_OR_TAG.sub(shown, text)


def _attachment(upload: Upload, posted: Posted) -> Attachment:
    suffix = "".join(upload.filename.rpartition(".")[1:]) if "." in upload.filename else ""
    name = upload.title.removesuffix(suffix) + suffix if upload.title else upload.filename
    ref = {"in": str(posted.channel_id), "message": str(posted.id), "id": str(upload.id)}
    return Attachment(name, upload.size, ref)
