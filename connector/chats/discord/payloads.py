"""The parts of Discord's objects that we read."""

from enum import IntEnum
from typing import Annotated, Any

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

Id = Annotated[int, Field(ge=0, lt=2**64)]


class Payload(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


def describe(error: Exception) -> str:
    """Say what is wrong with a payload, without quoting it."""
    if isinstance(error, ValidationError):
        field = next(iter(error.errors()[0]["loc"]), "shape")
        return f"its field `{field}` is not as Discord documents it"
    return f"unexpected {type(error).__name__}"


class User(Payload):
    id: Id
    username: str = ""
    global_name: str | None = None
    bot: bool = False

    @property
    def name(self) -> str:
        return self.global_name or self.username or str(self.id)


class Member(Payload):
    user: User
    roles: list[Id] = []


class Application(Payload):
    id: Id
    flags: int = 0

    @property
    def reads_content(self) -> bool:
        """Whether the Message Content intent is granted, by review or by the portal's switch."""
        return bool(self.flags & (1 << 18 | 1 << 19))


class SignInLimit(Payload):
    remaining: int


class GatewayInfo(Payload):
    url: str
    session_start_limit: SignInLimit


class Guild(Payload):
    id: Id
    name: str = ""


class Role(Payload):
    id: Id
    name: str = ""
    permissions: int = 0
    tags: dict[str, Any] = {}


class Overwrite(Payload):
    id: Id  # of a role or a member
    allow: int
    deny: int


class ThreadMetadata(Payload):
    archive_timestamp: AwareDatetime | None = None


class Kind(IntEnum):
    TEXT = 0
    DIRECT = 1
    VOICE = 2
    ANNOUNCEMENT = 5
    STAGE = 13
    FORUM = 15
    MEDIA = 16


STARTS_THREADS = (Kind.TEXT, Kind.ANNOUNCEMENT)
FORUMS = (Kind.FORUM, Kind.MEDIA)  # these hold only threads
VOICES = (Kind.VOICE, Kind.STAGE)  # these have a text chat, without threads


class Channel(Payload):
    """A server's channel, a thread or a direct chat."""

    id: Id
    type: int
    name: str = ""
    guild_id: Id | None = None
    parent_id: Id | None = None  # a thread's channel, or a channel's category
    last_message_id: Id | None = None
    permission_overwrites: list[Overwrite] = []
    thread_metadata: ThreadMetadata | None = None

    @property
    def home(self) -> int:
        """The id of the channel that this counts as: its own, unless it is a thread."""
        return self.parent_id if self.thread_metadata and self.parent_id else self.id


class Threads(Payload):
    threads: list[Channel]
    has_more: bool = False


class Upload(Payload):
    id: Id
    filename: str
    title: str | None = None  # the name as it was given, if `filename` had to lose characters
    size: int
    url: str


class Emoji(Payload):
    name: str | None = None


class ReactionCount(Payload):
    emoji: Emoji


class Reference(Payload):
    message_id: Id | None = None


class Body(Payload):
    """What a reader sees. The rich parts are left unchecked, so that no odd one loses the text."""

    content: str = ""
    mentions: list[User] = []
    attachments: list[Upload] = []
    embeds: Any = None
    components: Any = None
    poll: Any = None
    sticker_items: Any = None


class Snapshot(Payload):
    message: Body


class Authored(Payload):
    author: User


class Unread(Payload):
    """A message of which only the id has been checked, which is enough to turn the page."""

    model_config = ConfigDict(extra="allow")

    id: Id


_REPLY = 19
_SPOKEN = (0, _REPLY, 20, 23)  # 20 and 23 are apps' answers to commands. The rest is Discord's own


class Posted(Body):
    id: Id
    channel_id: Id
    type: int
    author: User
    webhook_id: Id | None = None
    edited_timestamp: AwareDatetime | None = None
    mention_roles: list[Id] = []
    message_reference: Reference | None = None
    referenced_message: Authored | None = None
    message_snapshots: list[Snapshot] = []  # what it forwards
    reactions: list[ReactionCount] = []

    @property
    def spoken(self) -> bool:
        return self.type in _SPOKEN

    @property
    def reply_to(self) -> int | None:
        is_reply = self.type == _REPLY
        return self.message_reference.message_id if self.message_reference and is_reply else None

    @property
    def uploads(self) -> list[Upload]:
        bodies = [self, *(snapshot.message for snapshot in self.message_snapshots)]
        return [upload for body in bodies for upload in body.attachments]


class Deleted(Payload):
    channel_id: Id
    ids: list[Id]


class Reacted(Payload):
    channel_id: Id
    message_id: Id
    message_author_id: Id | None = None
    user_id: Id
    member: Member | None = None
    emoji: Emoji


class Button(Payload):
    custom_id: str


class Pressed(Payload):
    id: Id
    token: Annotated[str, Field(pattern=r"^[\w-]+$")]
    channel_id: Id
    message: Unread
    data: Button
    member: Member | None = None  # in a server
    user: User | None = None  # in a direct chat
