"""What the pipeline asks of a chat and of an agent.

`Chat` and `Agent` are all that an adapter must be. The smaller protocols are abilities that it may
add, and the pipeline finds them with `isinstance`: it asks what an adapter can do, never which it
is.
"""

from connector.ports.agent import Agent, Turn
from connector.ports.chat import (
    Address,
    CarriesFiles,
    Chat,
    ChatError,
    Edits,
    Feed,
    Inspects,
    LooksUp,
    Notes,
    Person,
    Post,
    Reacts,
    Refused,
    Sent,
    Signal,
    SignInRefused,
    Throttled,
    TooLarge,
    Unavailable,
)
from connector.ports.finding import Finding
from connector.rules.message import Attachment, File, Message, Opaque, Withdrawal
from connector.rules.outcome import Outcome, Transcript, Usage
from connector.rules.question import Decision, Question

__all__ = [
    "Address",
    "Agent",
    "Attachment",
    "CarriesFiles",
    "Chat",
    "ChatError",
    "Decision",
    "Edits",
    "Feed",
    "File",
    "Finding",
    "Inspects",
    "LooksUp",
    "Message",
    "Notes",
    "Opaque",
    "Outcome",
    "Person",
    "Post",
    "Question",
    "Reacts",
    "Refused",
    "Sent",
    "SignInRefused",
    "Signal",
    "Throttled",
    "TooLarge",
    "Transcript",
    "Turn",
    "Unavailable",
    "Usage",
    "Withdrawal",
]
