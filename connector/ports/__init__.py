"""The public API: all that a chat or an agent needs, and what the pipeline asks of them.

`Chat` and `Agent` are all that an adapter must be. The smaller protocols are abilities that it may
add, and the pipeline finds them with `isinstance`: it asks what an adapter can do, never which it
is.

The submodules `settings`, `http` and `markup` are public too. They are not imported here, because
they load libraries that most commands do not need.
"""

from connector.clock import Clock
from connector.errors import UsageError, first_of
from connector.ports.agent import Agent, Inbox, TakesOptions, Turn
from connector.ports.chat import (
    CarriesFiles,
    Chat,
    ChatError,
    Checks,
    Edits,
    Feed,
    HidesEdits,
    Inspects,
    ListsChannels,
    LooksUp,
    MailsPosts,
    Notes,
    Person,
    Post,
    Reacts,
    ReadsChannel,
    ReadsReplies,
    Refused,
    ResolvesChannels,
    Sent,
    Signal,
    SignInRefused,
    Throttled,
    TooLarge,
    Unavailable,
)
from connector.ports.finding import Finding
from connector.ports.forge import Forge, GitLogin, PullRequest, Repository
from connector.ports.heartbeat import HEARTBEAT, sleep_with_heartbeat
from connector.ports.plugin import AgentPlugin, ChatContext, ChatPlugin, IdShape, Link, Setup
from connector.rules.answer import Passage, Todo, without_lead_ins
from connector.rules.controls import Control, Errand
from connector.rules.message import (
    UNKNOWN_EDITOR,
    Address,
    Attachment,
    Edit,
    FeedEvent,
    File,
    Message,
    Opaque,
    Reaction,
    Withdrawal,
)
from connector.rules.outcome import (
    Answer,
    Context,
    Failure,
    Held,
    HoldCause,
    Interruption,
    Limit,
    Outcome,
    OverLimit,
    TimedOut,
    Transcript,
    TranscriptLost,
    Usage,
)
from connector.rules.question import Choice, Decision, Option, Question
from connector.rules.units import size as format_size
from connector.system.extras import how_to_add_extra
from connector.system.launcher import Launcher, LaunchFailed, Workspace, unexpected_exit
from connector.system.processes import Child

__all__ = [
    "HEARTBEAT",
    "UNKNOWN_EDITOR",
    "Address",
    "Agent",
    "AgentPlugin",
    "Answer",
    "Attachment",
    "CarriesFiles",
    "Chat",
    "ChatContext",
    "ChatError",
    "ChatPlugin",
    "Checks",
    "Child",
    "Choice",
    "Clock",
    "Context",
    "Control",
    "Decision",
    "Edit",
    "Edits",
    "Errand",
    "Failure",
    "Feed",
    "FeedEvent",
    "File",
    "Finding",
    "Forge",
    "GitLogin",
    "Held",
    "HidesEdits",
    "HoldCause",
    "IdShape",
    "Inbox",
    "Inspects",
    "Interruption",
    "LaunchFailed",
    "Launcher",
    "Limit",
    "Link",
    "ListsChannels",
    "LooksUp",
    "MailsPosts",
    "Message",
    "Notes",
    "Opaque",
    "Option",
    "Outcome",
    "OverLimit",
    "Passage",
    "Person",
    "Post",
    "PullRequest",
    "Question",
    "Reaction",
    "Reacts",
    "ReadsChannel",
    "ReadsReplies",
    "Refused",
    "Repository",
    "ResolvesChannels",
    "Sent",
    "Setup",
    "SignInRefused",
    "Signal",
    "TakesOptions",
    "Throttled",
    "TimedOut",
    "Todo",
    "TooLarge",
    "Transcript",
    "TranscriptLost",
    "Turn",
    "Unavailable",
    "Usage",
    "UsageError",
    "Withdrawal",
    "Workspace",
    "first_of",
    "format_size",
    "how_to_add_extra",
    "sleep_with_heartbeat",
    "unexpected_exit",
    "without_lead_ins",
]
