"""What the pipeline asks of a chat, and the abilities that a chat may add."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, Literal, Protocol, runtime_checkable

from connector.ports.finding import Finding
from connector.rules.message import Address, Attachment, FeedEvent, File, Message, Opaque
from connector.rules.question import Choice


class ChatError(Exception):
    """A call to a chat failed. The message goes to the log and `status`, so holds no secret."""


class Unavailable(ChatError):
    """Worth trying again. A write may have happened all the same."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Throttled(Unavailable):
    """A rate limit turned the call away, so it is known that nothing happened."""


class Refused(ChatError):
    """This one thing will never work: the room is gone, the message is too large."""


class SignInRefused(ChatError):
    """Nothing works until the operator acts. The message says what to do."""


class Notes(Protocol):
    """A chat's own durable, private JSON values, such as a login that it renewed."""

    async def get(self, key: str) -> Any: ...

    async def put(self, key: str, value: Any) -> None:
        """Store `value`, or forget the key if it is None."""


class Feed(Protocol):
    """Where a chat hands in what it reads."""

    @property
    def checkpoint(self) -> Opaque | None:
        """The last checkpoint delivered. None on the first run, which starts at the present."""

    async def deliver(
        self,
        events: Sequence[FeedEvent],
        checkpoint: Opaque | None = None,
        *,
        more: bool = False,
    ) -> None:
        """Store the events, oldest first, and the checkpoint in one transaction.

        Repeats are harmless. Pushed events come with no checkpoint. Every good poll is delivered,
        even an empty one, and `more` says that it has not reached the present yet: resumed work
        waits for that, in case someone said "stop" meanwhile. Hand in unaddressed messages too,
        from people and other bots alike; they may be follow-ups or answers to a question.
        """

    def heartbeat(self) -> None:
        """Say that the loop is alive, at least once a minute when there is nothing to deliver."""

    def turning(self) -> None:
        """Another name for `heartbeat`."""

    async def allows(self, sender: str) -> bool:
        """Whether this person is allowed. For invitations only: the pipeline judges mentions."""

    async def allowed_people(self) -> list[str]:
        """List their ids, for a chat that can find a direct chat only by who is in it."""

    async def threads(self, since: datetime) -> list[tuple[str, str]]:
        """List each (channel, thread) in which a request was made since then."""

    async def open_questions(self) -> list[tuple[Address, str]]:
        """List each post that awaits an answer: where it went, and its `Sent.message_id`.

        For a chat that must poll for reactions, or has missed some while it was not connected.
        """

    async def question_on_its_way(self) -> bool:
        """Whether a question may show already, though its id is not known yet.

        A chat that passes over reactions to other posts must deliver them all meanwhile.
        """

    async def report_gap(self, what: str) -> None:
        """Tell the operator of a stretch of the feed that can no longer be read."""

    async def report_skipped(self, channel: str, message_id: str, why: str) -> None:
        """Tell the operator of one event that made no sense. `why` must not quote its words."""

    async def report_channel(self, channel: str, error: str | None) -> None:
        """Say that one channel cannot be read, or with None that it can again. Repeats are free."""

    async def waiting_threads(self) -> list[tuple[str, str]]:
        """List each (channel, thread) whose work waits for this feed to reach the present."""

    async def thread_caught_up(self, channel: str, thread: str) -> None:
        """Say that all of one thread is delivered, so its work need not wait for the others.

        Only a chat that takes long to catch up has any need of this and `waiting_threads`.
        """


@dataclass(frozen=True, slots=True, kw_only=True)
class Post:
    """One chat message of ours."""

    to: Address
    key: str  # unique to this message and the same at each try: the idempotency key, or the marker
    text: str  # Markdown from `Chat.split`. Nothing in it may ping anyone or act as HTML
    created_at: datetime  # by our clock
    notify: bool = False  # ping `to.sender` on purpose
    expects_reply: bool = False  # `Sent.made_at` is needed, from `find` too
    file: File | None = None  # only for a chat that `CarriesFiles`; `text` is then its name
    claimed: frozenset[str] = frozenset()  # for `find`: our other posts in this thread
    # The ids of further people to name and ping, before the text, whatever `notify` says. One who
    # cannot be pinged here is skipped. An edit never pings anyone again.
    mentions: tuple[str, ...] = ()
    # A question's buttons, for a chat that has any. The text says how to answer without them. An
    # edit shows those of its own `Post`, so one with none takes them away.
    choices: tuple[Choice, ...] = ()
    asked_at: datetime | None = None  # by the chat's clock: when its request was made

    def earliest(self, our_time: datetime, chats_time: datetime) -> datetime:
        """For `find`: the time, by the chat's clock, before which there is no copy of the post."""
        by_age = chats_time - max(our_time - self.created_at, timedelta(0))
        # Its age is wrong if our clock has been set since it was written.
        return min(by_age, self.asked_at or by_age)


@dataclass(frozen=True, slots=True)
class Sent:
    message_id: str
    made_at: datetime | None = None  # by the chat's clock
    # A reply under a post that went to no thread, as a scheduled prompt's answer does, continues
    # that conversation. It is known by its `reply_to` or its `thread` being this `message_id`. If
    # its `thread` will be something else, give that here, from `find` too.
    thread: str | None = None


class Chat(Protocol):
    """A chat's adapter. Constructing it does no I/O. Calls may come in any order, and at once.

    Each makes one try and raises a `ChatError`: waiting and trying again is the pipeline's job.
    """

    follow_ups: bool  # its threads are narrow enough that a lone speaker need not mention us again

    async def listen(self, feed: Feed) -> None:
        """Read everything after the checkpoint, then what comes, until cancelled or broken.

        It is called again after an error and after the machine slept, and must then use new
        connections. An event that makes no sense is logged and skipped.
        """

    async def history(self, before: Address, limit: int) -> list[Message]:
        """Read the thread's last `limit` messages before this one, oldest first, ours included.

        What opened the thread always comes first, however long the thread is. Each has its present
        words and its `attachments`.
        """

    def split(self, markdown: str) -> list[str]:
        """Cut text into parts that each fit one message, sent or edited. Called off the loop."""

    async def send(self, post: Post) -> Sent: ...

    async def find(self, post: Post) -> Sent | None:
        """Look for a post whose sending may have worked. None means that `send` is safe.

        It is the key that identifies it: a draft may have been sent with earlier words.
        """

    async def aclose(self) -> None: ...


@runtime_checkable
class LooksUp(Protocol):
    async def look_up(self, pointer: Message) -> Message | None:
        """Fetch the whole message, with the same channel and id. None if it is nothing to us."""


@runtime_checkable
class ReadsChannel(Protocol):
    async def channel_history(self, before: Address, limit: int) -> list[Message]:
        """Read the channel's last `limit` messages before this one, oldest first, ours included.

        These are what a reader sees in the channel itself, without the replies inside threads.
        """


@runtime_checkable
class ReadsReplies(Protocol):
    async def replied_to(self, reply: Address, message_id: str) -> Message | None:
        """Fetch the message that a `Message.reply_to` names, ours too. None if it is gone.

        It is asked for only when the thread's history lacks it.
        """


@runtime_checkable
class ResolvesChannels(Protocol):
    """A chat whose channels have names. Its `ChatPlugin` gives their shape in `channel_name`."""

    async def resolve_channels(self, names: Sequence[str]) -> Mapping[str, Sequence[str]]:
        """Map what the configuration calls channels, ids included, to `Message.channel` ids.

        Leave out a name that matches none, and raise only if the whole chat is away. Where a
        channel has had several ids, list them all, the present one first. It is asked at the start,
        and again from within `Feed.deliver`: for a new channel, and at most every few minutes.
        """


@runtime_checkable
class ListsChannels(Protocol):
    async def list_channels(self) -> Mapping[str, str]:
        """Map the id of each channel that the bot is in to the name that people see, or to "".

        The names are only shown, by `init` and to the operator. It is asked in the background: at
        the start, hourly, and when a channel is new.
        """


@runtime_checkable
class Edits(Protocol):
    edit_interval: float  # the least seconds between two updates of a draft, across the chat

    async def edit(self, post: Post, message_id: str) -> None: ...


@runtime_checkable
class MailsPosts(Protocol):
    """A chat that mails a post's first words only. Its answers never take a draft's place."""

    mails_posts: Literal[True]


class Signal(StrEnum):
    WAITING = "waiting"
    WORKING = "working"


@runtime_checkable
class Reacts(Protocol):
    async def react(self, to: Address, signal: Signal) -> None:
        """Mark the message. Doing so twice leaves one mark."""


@runtime_checkable
class CarriesFiles(Protocol):
    """A chat that downloads attachments, and also sends and finds a `Post` that has a `file`."""

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        """Fetch a file. Raises `TooLarge` at the limit, and `Refused` if something else comes."""


class TooLarge(Refused):
    pass


@dataclass(frozen=True, slots=True)
class Person:
    id: str
    name: str


@runtime_checkable
class Checks(Protocol):
    async def check(self) -> list[Finding]:
        """Test what is particular to this chat, such as the token's scopes, for `doctor`."""


@runtime_checkable
class HidesEdits(Protocol):
    """A chat where some people can change others' words and leave no sign of it."""

    async def unseen_editors(self) -> Mapping[str, Sequence[Person]]:
        """List those people, by a channel's name. `doctor` names the ones who are not allowed."""


@runtime_checkable
class Inspects(Checks, Protocol):
    """Lets `init` and `doctor` try the sign-in and find people. None of it changes anything."""

    async def whoami(self) -> Person: ...

    async def server_time(self) -> datetime | None: ...

    async def person(self, person_id: str) -> Person | None: ...

    async def search_people(self, name: str) -> list[Person]: ...
