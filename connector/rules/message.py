"""What a chat tells us, in words common to all of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

# JSON that only the adapter that made it looks inside. The ledger stores it, so a later release
# of that adapter must still understand it.
Opaque = Mapping[str, Any]

UNKNOWN_EDITOR = "(unknown editor)"  # stands for someone who is not allowed


@dataclass(frozen=True, slots=True)
class Attachment:
    name: str  # as the sender gave it: not safe to use as a path
    size: int | None  # as the chat claims it
    ref: Opaque


@dataclass(frozen=True, slots=True, kw_only=True)
class Message:
    """Something said in a thread. One that is `addressed` to the bot is a mention."""

    channel: str
    thread: str  # unique in its channel
    message_id: str  # unique in its channel, and the same however often the feed repeats it
    sender: str  # the chat's own id, never a name. A bot's is the one that `allow_bots` lists
    sender_name: str
    text: str  # Markdown or plain text, without the bot's own mention
    made_at: datetime  # the chat's timestamp for the act that addressed the bot
    url: str = ""
    addressed: bool = True
    from_bot: bool = False  # any bot, or a program acting in a person's name
    ours: bool = False  # the bot's own post: in a history only, never in a feed
    opens_thread: bool = False  # nothing was said before it, so there is no history to read
    attachments: tuple[Attachment, ...] = ()  # in a history too, where they can be downloaded
    ref: Opaque = field(default_factory=dict)  # comes back in every `Address` for this message

    # Where one piece of writing can raise several events, each with its own `message_id`, this
    # names the writing. It is asked about once, and a `Withdrawal` may name it.
    subject: str | None = None
    # Whoever else had a hand in the words. They must be allowed too.
    authors: tuple[str, ...] = ()
    # Where people can edit each other's words: whoever else has edited these, or `UNKNOWN_EDITOR`.
    # Unless all are allowed, a request is refused with a notice, and a quotation is untrusted.
    editors: tuple[str, ...] = ()
    # The feed gave only a pointer: `LooksUp.look_up` supplies the rest. Until then only `channel`,
    # `message_id`, `sender`, `made_at` and `ref` need be true.
    pointer: bool = False

    # The ids of the people whom it mentions, in order, without our own.
    mentions: tuple[str, ...] = ()
    # Its first words, after any quotation, mention someone else: a person, a group or another bot.
    to_other: bool = False
    # The `message_id` that its sender chose to reply to, in the same channel. Being in a thread is
    # no reply, and nor is a fallback that a client adds by itself.
    reply_to: str | None = None
    # Its sender wants an answer to it alone, as a script does, so it is never steered into a turn.
    own_turn: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Edit:
    """A message's words were changed. Hand in every edit but those of our own posts.

    It only ever changes a request that exists: it makes none, and answers no question. If an edit
    adds a mention of the bot, hand in the `Message`, with its new words. When a catch-up meets a
    message that has been edited, hand in the `Message` and then its `Edit`.

    Leave out what the chat itself would not show, such as a forged edit of another's message.
    """

    channel: str
    message_id: str  # of the message that was edited, or its `subject`
    editor: str | None  # None if the chat does not say, which counts as someone who is not allowed
    text: str  # all of the new words, in the form of `Message.text`
    made_at: datetime  # of the edit, by the chat's clock. An older edit never replaces a newer one


@dataclass(frozen=True, slots=True, kw_only=True)
class Reaction:
    """Someone else put an emoji on a post of ours, or pressed one of its buttons.

    One on any other message is ignored, so an adapter need not know whose the message is. Taking
    a reaction away is no event.
    """

    channel: str
    message_id: str  # the post's `Sent.message_id`
    sender: str
    sender_name: str
    made_at: datetime  # by the chat's clock; if the chat does not say, when it was read
    emoji: str = ""  # the character, such as 👍, never a name. ✅ 👍 ❌ 👎 are all that count
    choice: str | None = None  # for a button: its `Choice.value`
    from_bot: bool = False


@dataclass(frozen=True, slots=True)
class Withdrawal:
    """A message was deleted."""

    channel: str
    message_id: str  # or its `subject`


FeedEvent = Message | Withdrawal | Edit | Reaction


@dataclass(frozen=True, slots=True)
class Address:
    """The message that we respond to."""

    channel: str
    thread: str | None  # None for a scheduled prompt, which is answered in the channel itself
    message_id: str
    sender: str
    ref: Opaque


@dataclass(frozen=True, slots=True)
class File:
    name: str
    content: bytes
