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

from connector.chats.slack.timestamps import from_ts
from connector.ports import Withdrawal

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
    def written_at(self) -> datetime:
        return from_ts(self.ts)

    @property
    def changed_at(self) -> datetime:
        return from_ts((self.edited and self.edited.ts) or self.ts)


class _Event(_Payload):
    channel: str
    subtype: str = ""
    deleted_ts: Ts | None = None
    message: dict[str, Any] = Field(default_factory=dict)
    previous_message: dict[str, Any] = Field(default_factory=dict)


def parse_message(raw: dict[str, Any], channel: str) -> Posted | Malformed:
    try:
        return Posted.model_validate(raw | {"channel": channel})
    except ValidationError as error:
        return _malformed(error, channel, raw.get("ts"))


def parse_event(payload: Any) -> Posted | Withdrawal | Malformed | None:
    """Parse the payload of an `events_api` envelope. None if it is nothing to us."""
    raw = payload.get("event") if isinstance(payload, dict) else None
    if not isinstance(raw, dict) or raw.get("type") not in ("message", "app_mention"):
        kind = raw or payload
        log.info("skipped a Slack event", type=kind.get("type") if isinstance(kind, dict) else None)
        return None
    try:
        event = _Event.model_validate(raw)
    except ValidationError as error:
        return _malformed(error, raw.get("channel"), raw.get("ts"))
    if event.deleted_ts:
        return Withdrawal(event.channel, event.deleted_ts)
    if event.subtype != "message_changed":
        return parse_message(raw, event.channel)
    # The event's own `ts` is that of the change. The message keeps the one that it had.
    posted = parse_message({"ts": event.previous_message.get("ts")} | event.message, event.channel)
    # A message that has replies leaves a tombstone when it is deleted.
    if isinstance(posted, Posted) and posted.subtype == "tombstone":
        return Withdrawal(posted.channel, posted.ts)
    return posted


def _malformed(error: ValidationError, channel: object, ts: object) -> Malformed:
    # Pydantic's own message would quote someone's words.
    field = ".".join(map(str, error.errors()[0]["loc"]))
    channel, ts = (each[:50] if isinstance(each, str) else "" for each in (channel, ts))
    return Malformed(channel, ts, f"Slack sent a message with no usable `{field}`")
