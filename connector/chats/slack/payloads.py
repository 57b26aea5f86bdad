"""The parts of Slack's JSON that we rely on. What does not fit is `Malformed`."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

import structlog
from pydantic import (
    BaseModel,
    Field,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from connector.chats.slack import blocks, emoji
from connector.chats.slack.timestamps import from_ts
from connector.ports import Reaction, Withdrawal

log = structlog.get_logger()

Ts = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,10}\.[0-9]{1,6}$")]

# Other subtypes are Slack's own announcements: someone joined, the topic changed.
_SPOKEN = {"", "bot_message", "file_share", "me_message", "slackbot_response", "thread_broadcast"}


@dataclass(frozen=True, slots=True)
class Malformed:
    """A message that cannot be read, with as much of its place as Slack gave."""

    channel: str
    ts: str
    why: str


class _Payload(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _blank_is_absent(cls, fields: Any) -> Any:
        if isinstance(fields, dict):
            return {key: value for key, value in fields.items() if value not in (None, "")}
        return fields


class _Edited(_Payload):
    ts: Ts | None = None
    user: str = ""


class _Tally(_Payload):
    name: str = ""
    users: list[str] = Field(default_factory=list)


class Upload(_Payload):
    id: str = ""
    name: str = ""
    title: str = ""
    size: int | None = None
    url_private: str = ""
    url_private_download: str = ""


class Posted(_Payload):
    """A message, in the shape common to events and to history."""

    channel: str
    ts: Ts
    subtype: str = ""
    thread_ts: Ts | None = None
    user: str = ""
    username: str = ""
    bot_id: str = ""
    bot_profile: dict[str, Any] = Field(default_factory=dict)
    text: str = ""
    blocks: list[Any] = Field(default_factory=list)
    attachments: list[Any] = Field(default_factory=list)
    files: list[Upload] = Field(default_factory=list)
    edited: _Edited | None = None
    latest_reply: Ts | None = None
    reply_users: list[str] = Field(default_factory=list)
    metadata: dict[str, Any] = Field(default_factory=dict)
    reactions: list[_Tally] = Field(default_factory=list)
    previewed_ts: Ts | None = None  # not Slack's: when it added the preview of a linked message

    @field_validator("blocks", "attachments", "files", mode="wrap")
    @classmethod
    def _spare_the_words(
        cls, value: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        """Put a stand-in for an extra that makes no sense, which is then named as unread."""
        try:
            return validate(value)
        except ValidationError:
            return validate(
                [{"name": "file"} if info.field_name == "files" else {"type": "broken"}]
            )

    @property
    def spoken(self) -> bool:
        return self.subtype in _SPOKEN and bool(self.user or self.bot_id)

    @property
    def sender(self) -> str:
        """The author. An app has a user's id too, but only a bot's id is common to all bots."""
        return self.bot_id or self.user

    @property
    def written_at(self) -> datetime:
        return from_ts(self.ts)

    @property
    def changed_at(self) -> datetime:
        return from_ts((self.edited and self.edited.ts) or self.ts)


class _Event(_Payload):
    channel: str
    ts: Ts | None = None
    subtype: str = ""
    deleted_ts: Ts | None = None
    message: dict[str, Any] = Field(default_factory=dict)
    previous_message: dict[str, Any] = Field(default_factory=dict)


class _Item(_Payload):
    channel: str = ""  # a file has none
    ts: Ts | None = None


class _ReactionAdded(_Payload):
    user: str
    reaction: str
    item: _Item
    event_ts: Ts


class _Id(_Payload):
    id: str


class _Container(_Payload):
    channel_id: str
    message_ts: Ts


class _Action(_Payload):
    value: str
    action_ts: Ts


class _Press(_Payload):
    user: _Id
    container: _Container
    actions: list[_Action] = Field(min_length=1)


def parse_message(raw: dict[str, Any], channel: str) -> Posted | Malformed:
    try:
        return Posted.model_validate(raw | {"channel": channel})
    except ValidationError as error:
        return _malformed(error, channel, raw.get("ts"))


def parse_event(payload: Any) -> Posted | Withdrawal | Reaction | Malformed | None:
    """Parse an envelope's payload. None if it is nothing to us. A `Reaction` has no name yet."""
    raw = payload.get("event", payload) if isinstance(payload, dict) else None
    if not isinstance(raw, dict):
        raw = {}
    try:
        match raw.get("type"):
            case "message" | "app_mention":
                return _message_event(raw)
            case "reaction_added":
                return _reaction(_ReactionAdded.model_validate(raw))
            case "block_actions":
                return _press(_Press.model_validate(raw))
    except ValidationError as error:
        return _malformed(error, raw.get("channel"), raw.get("ts"))
    log.info("skipped a Slack event", type=raw.get("type"))
    return None


def reactions_on(posted: Posted, now: datetime) -> list[Reaction]:
    """List the reactions that history shows, which it gives no time for."""
    return [
        Reaction(
            channel=posted.channel,
            message_id=posted.ts,
            sender=user,
            sender_name="",
            made_at=now,
            emoji=character,
        )
        for tally in posted.reactions
        if (character := emoji.named(tally.name))
        for user in tally.users
    ]


def _message_event(raw: dict[str, Any]) -> Posted | Withdrawal | Malformed:
    event = _Event.model_validate(raw)
    if event.deleted_ts:
        return Withdrawal(event.channel, event.deleted_ts)
    if event.subtype != "message_changed":
        return parse_message(raw, event.channel)
    # The event's own `ts` is that of the change. The message keeps the one that it had.
    before, after = event.previous_message, event.message
    previewed = blocks.shared_messages(after) > blocks.shared_messages(before)
    fields = {"ts": before.get("ts")} | after | {"previewed_ts": event.ts if previewed else None}
    posted = parse_message(fields, event.channel)
    # A message that has replies leaves a tombstone when it is deleted.
    if isinstance(posted, Posted) and posted.subtype == "tombstone":
        return Withdrawal(posted.channel, posted.ts)
    return posted


def _reaction(event: _ReactionAdded) -> Reaction | None:
    if not (event.item.ts and (character := emoji.named(event.reaction))):
        return None
    return Reaction(
        channel=event.item.channel,
        message_id=event.item.ts,
        sender=event.user,
        sender_name="",
        made_at=from_ts(event.event_ts),
        emoji=character,
    )


def _press(event: _Press) -> Reaction:
    return Reaction(
        channel=event.container.channel_id,
        message_id=event.container.message_ts,
        sender=event.user.id,
        sender_name="",
        made_at=from_ts(event.actions[0].action_ts),
        choice=event.actions[0].value,
    )


def _malformed(error: ValidationError, channel: object, ts: object) -> Malformed:
    # Pydantic's own message would quote someone's words.
    field = ".".join(map(str, error.errors()[0]["loc"]))
    channel, ts = (each[:50] if isinstance(each, str) else "" for each in (channel, ts))
    return Malformed(channel, ts, f"Slack sent a message with no usable `{field}`")
