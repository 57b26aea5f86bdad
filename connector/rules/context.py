"""What the asker could see: which words the agent is quoted, and which files it is given."""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass

from connector.rules.message import Attachment, Message
from connector.rules.policy import Policy
from connector.rules.prompt import Quote, is_trusted
from connector.rules.thread import Thread

_LONGEST_QUOTE = 20_000
_LONGEST_NAME = 100


@dataclass(frozen=True, slots=True)
class Surroundings:
    """The messages around a request, each list oldest first."""

    thread: Sequence[Message] = ()
    channel: Sequence[Message] = ()
    replied_to: Message | None = None
    gaps: Sequence[str] = ()  # what could not be read, each a sentence for the agent


def fingerprint(attachment: Attachment) -> str:
    """Identify a file without keeping its name or its address."""
    whole = json.dumps(asdict(attachment), sort_keys=True)
    return hashlib.sha256(whole.encode()).hexdigest()[:16]


def earlier_files(
    around: Surroundings, thread: Thread, policy: Policy, known: Collection[str]
) -> list[Attachment]:
    """The files that allowed people posted and the agent lacks, the most wanted first."""
    if policy.context == "none":
        return []
    recent = [m for m in around.thread if thread.new_at is None or m.made_at > thread.new_at]
    files = {
        fingerprint(attachment): attachment
        for said in filter(None, (around.replied_to, *reversed(recent)))
        if not said.ours and thread.owner in (None, said.sender)
        if is_trusted(said, thread, policy)
        for attachment in said.attachments
        if (attachment.size or 0) <= policy.max_attachment
    }
    return [attachment for key, attachment in files.items() if key not in known]


def quotes(around: Surroundings, handed_over: Collection[str]) -> list[Quote]:
    """Quote each message once, with the names of its files."""
    target = around.replied_to
    places = (("channel", around.channel), ("thread", around.thread))
    placed = [(place, said) for place, messages in places for said in messages if said != target]
    return [
        Quote(
            *(said.sender, said.sender_name, _words(said, handed_over), said.made_at),
            *(said.ours, said.from_bot, said.editors, place),
        )
        for place, said in (*placed, *([("reply", target)] if target else []))
    ]


def _words(said: Message, handed_over: Collection[str]) -> str:
    lines = [said.text[:_LONGEST_QUOTE] + (" [cut]" if len(said.text) > _LONGEST_QUOTE else "")]
    lines += [file_line(a.name, given=fingerprint(a) in handed_over) for a in said.attachments]
    return "\n".join(filter(None, lines))


def file_line(name: str, *, given: bool) -> str:
    """Tell the agent that a message came with a file."""
    lacking = "" if given else ", which you were not given"
    return f"[attached the file {name[:_LONGEST_NAME]}{lacking}]"
