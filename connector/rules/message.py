"""What a chat tells us, in words common to all of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

# JSON that only the adapter that made it looks inside. The ledger stores it, so a later release
# of that adapter must still understand it.
Opaque = Mapping[str, Any]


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
    sender: str  # the chat's own id, never a name
    sender_name: str
    text: str  # Markdown or plain text, without the bot's own mention
    made_at: datetime  # the chat's timestamp for the act that addressed the bot
    url: str = ""
    addressed: bool = True
    from_bot: bool = False  # any bot, or a program acting in a person's name
    ours: bool = False  # the bot's own post: in a history only, never in a feed
    opens_thread: bool = False  # nothing was said before it, so there is no history to read
    attachments: tuple[Attachment, ...] = ()
    ref: Opaque = field(default_factory=dict)  # comes back in every `Address` for this message

    # Where one piece of writing can raise several events, each with its own `message_id`, this
    # names the writing. It is asked about once, and a `Withdrawal` may name it.
    subject: str | None = None
    # Whoever else had a hand in the words. They must be allowed too.
    authors: tuple[str, ...] = ()
    # The feed gave only a pointer: `LooksUp.look_up` supplies the rest. Until then only `channel`,
    # `message_id`, `sender`, `made_at` and `ref` need be true.
    pointer: bool = False


@dataclass(frozen=True, slots=True)
class Withdrawal:
    """A message was deleted."""

    channel: str
    message_id: str  # or its `subject`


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
