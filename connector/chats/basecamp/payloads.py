"""The parts of Basecamp's JSON that we rely on. Other fields are ignored."""

import hashlib
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, ValidationError

from connector.ports import Unavailable


def _plausible(moment: datetime) -> datetime:
    if not 1970 < moment.year < 3000:  # sums with a date at the calendar's edge would overflow
        raise ValueError("out of range")
    return moment


Moment = Annotated[AwareDatetime, AfterValidator(_plausible)]


class Garbled(Unavailable):
    """A response lacks a field that we need."""


class Payload(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @classmethod
    def read(cls, data: Any) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            # Pydantic's own message quotes the input, which may hold a token or someone's words.
            field = ".".join(map(str, error.errors()[0]["loc"])) or "body"
            raise Garbled(f"Basecamp's answer has no usable {field}") from None


class Member(Payload):
    id: str
    name: str = ""
    personable_type: str | None = None

    @property
    def is_agent(self) -> bool:
        return self.personable_type == "Agent"

    @property
    def is_bot(self) -> bool:
        return self.personable_type in ("Agent", "Integration", "LocalPerson")


class _EventDetails(Payload):
    boost_id: int | None = None


class Event(Payload):
    id: int
    event_type: str
    created_at: Moment
    bucket_id: int
    recording_id: int
    creator_id: str
    performed_by_id: str | None = None
    details: _EventDetails | None = None


class InboxItem(Payload):
    addressing_id: int
    reason: str
    event: Event


class Page(Payload):
    """One page of the feed. Rows stay unparsed, so that a bad one does not spoil the rest."""

    rows: list[Any]
    position: str
    next: str | None = None


class Ticket(Payload):
    url: str


class Link(Payload):
    id: int
    type: str = ""


class Upload(Payload):
    """A file. One that is kept elsewhere, such as in Google Drive, has no size or address."""

    filename: str = "file"
    byte_size: int | None = None
    download_url: str | None = None


class _Step(Payload):
    title: str = ""
    completed: bool = False


class Recording(Payload):
    id: int
    type: str
    status: str = "active"
    created_at: Moment
    updated_at: Moment | None = None
    visible_to_clients: bool = False
    creator: Member
    bucket: Link
    parent: Link | None = None
    original_id: int | None = None  # the line that this one replies to
    app_url: str = ""
    title: str | None = None
    content: str | None = None
    description: str | None = None
    due_on: str | None = None
    steps: list[_Step] | None = None
    filename: str | None = None  # this and the next two, where the recording is itself a file
    byte_size: int | None = None
    download_url: str | None = None
    comments_count: int | None = None
    assignees: list[Member] | None = None
    attachments: list[Upload] | None = None
    content_attachments: list[Upload] | None = None
    description_attachments: list[Upload] | None = None

    @property
    def is_line(self) -> bool:
        return self.type.startswith("Chat::Lines::")

    @property
    def is_reply(self) -> bool:
        """Whether this is a reply: its parent is its thread, and its title is generated."""
        return self.is_line or self.type == "Comment"

    @property
    def is_rich(self) -> bool:
        """Whether the content is HTML. In a plain line, what looks like markup is only text."""
        return not self.is_line or self.type.endswith(("::RichText", "::Integration"))

    @property
    def is_live(self) -> bool:
        return self.status in ("active", "archived")

    @property
    def subject(self) -> str:
        """What its requests and edits are known by, since each has an event of its own."""
        return f"recording:{self.id}"

    @property
    def body(self) -> str:
        # A to-do's `content` is its title.
        return (self.type != "Todo" and self.content) or self.description or ""

    @property
    def digest(self) -> str:
        """A short value that changes when its words are edited."""
        words = f"{'' if self.is_reply else self.title}\n{self.body}"
        return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:16]

    @property
    def files(self) -> list[Upload]:
        embedded = self.attachments or self.content_attachments or self.description_attachments
        if not self.filename:
            return embedded or []
        itself = Upload(
            filename=self.filename, byte_size=self.byte_size, download_url=self.download_url
        )
        return [itself, *(embedded or ())]


class _Details(Payload):
    added_person_ids: list[str] | None = None


class Change(Payload):
    """An entry in one recording's own log."""

    id: int
    action: str
    created_at: AwareDatetime
    creator: Member
    details: _Details | None = None

    @property
    def edits_words(self) -> bool:
        return self.action in {
            f"{field}_changed" for field in ("content", "description", "subject", "title")
        }

    def assigns(self, person_id: str) -> bool:
        added = self.details and self.details.added_person_ids
        return self.action == "assignment_changed" and person_id in (added or ())


class Ping(Payload):
    people: list[Member]  # all but the caller


class _Tool(Payload):
    id: int
    name: str
    enabled: bool = True


class Project(Payload):
    dock: list[_Tool]

    @property
    def campfire_id(self) -> int | None:
        return next((tool.id for tool in self.dock if tool.name == "chat" and tool.enabled), None)


class Named(Payload):
    id: str
    name: str = ""


class Created(Payload):
    id: int
    status: str = "active"
    created_at: AwareDatetime


class Stored(Payload):
    attachable_sgid: str


class Boost(Payload):
    id: int
    content: str
    booster: Member
