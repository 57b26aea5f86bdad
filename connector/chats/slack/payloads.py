"""The parts of Slack's JSON that we rely on. What does not fit is logged and skipped."""

from datetime import datetime
from typing import Annotated, Any

import structlog
from pydantic import BaseModel, Field, StringConstraints, ValidationError, model_validator

from connector.chats.slack.timestamps import from_ts
from connector.ports import Withdrawal

log = structlog.get_logger()

Ts = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,10}\.[0-9]{1,6}$")]

# Other subtypes are Slack's own announcements: someone joined, the topic changed.
_SPOKEN = {"", "bot_message", "file_share", "me_message", "thread_broadcast"}


class _Payload(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _blank_is_absent(cls, fields: Any) -> Any:
        if isinstance(fields, dict):
            return {key: value for key, value in fields.items() if value not in (None, "")}
        return fields


class Edit(_Payload):
    ts: Ts | None = None


class Upload(_Payload):
    id: str = ""
    name: str = ""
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
    attachments: list[dict[str, Any]] = Field(default_factory=list)
    files: list[Upload] = Field(default_factory=list)
    edited: Edit | None = None
    latest_reply: Ts | None = None
    reply_users: list[str] = Field(default_factory=list)
    metadata: dict[str, Any] = Field(default_factory=dict)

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


def parse_message(raw: dict[str, Any], channel: str) -> Posted | None:
    try:
        return Posted.model_validate(raw | {"channel": channel})
    except ValidationError as error:
        _skip(error, channel=channel, ts=raw.get("ts"))
        return None


def parse_event(payload: Any) -> Posted | Withdrawal | None:
    """Parse the payload of an `events_api` envelope. None if it is nothing to us."""
    raw = payload.get("event") if isinstance(payload, dict) else None
    if not isinstance(raw, dict) or raw.get("type") not in ("message", "app_mention"):
        kind = raw or payload
        log.info("skipped a Slack event", type=kind.get("type") if isinstance(kind, dict) else None)
        return None
    try:
        event = _Event.model_validate(raw)
    except ValidationError as error:
        _skip(error, event_id=payload.get("event_id"))
        return None
    if event.deleted_ts:
        return Withdrawal(event.channel, event.deleted_ts)
    if event.subtype != "message_changed":
        return parse_message(raw, event.channel)
    # The event's own `ts` is that of the change. The message keeps the one that it had.
    posted = parse_message({"ts": event.previous_message.get("ts")} | event.message, event.channel)
    if posted and posted.subtype == "tombstone":  # deleted, but kept because it has replies
        return Withdrawal(posted.channel, posted.ts)
    return posted


def _skip(error: ValidationError, **facts: Any) -> None:
    fields = [".".join(map(str, problem["loc"])) for problem in error.errors()]
    log.warning("skipped a malformed Slack message", fields=fields, **facts)
