"""Whether an event asks something of the bot, and who answers for the words. No I/O.

A recording is read as it is now, perhaps hours after the event. Its log of changes tells what the
event itself did from what was done since.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from connector.chats.basecamp import richtext
from connector.chats.basecamp.payloads import Change, Event, Member, Recording

SAME_SAVE = timedelta(seconds=1)


@dataclass(frozen=True, slots=True)
class Ask:
    made_at: datetime
    subject: str | None
    assigned: bool


def mentions(recording: Recording, reason: str | None, me: str) -> bool:
    if recording.is_rich and richtext.names(recording.body, me):
        return richtext.addresses(recording.body, me)
    # A name typed into a title has no markup, so only the inbox can report it.
    return reason == "mentioned" and not recording.is_reply and "@" in (recording.title or "")


def is_assignee(recording: Recording, me: str) -> bool:
    return any(person.id == me for person in recording.assignees or ())


def is_assignment(event: Event) -> bool:
    return event.event_type.endswith(".assignment_changed")


def what_is_asked(
    event: Event, recording: Recording, changes: Sequence[Change], mentioned: bool, me: str
) -> Ask | None:
    """Work out what an event asks. Edits repeat one request; each assignment is a new one."""
    writing = recording.subject
    assignments = [change.id for change in changes if change.assigns(me)]
    if is_assignment(event):
        if not is_assignee(recording, me) or assignments[-1:] != [event.id]:
            return None
        with_the_mention = mentioned and event.created_at - recording.created_at < SAME_SAVE
        return Ask(event.created_at, writing if with_the_mention else None, assigned=True)

    created = event.event_type.endswith(".created")
    assigned = created and is_assignee(recording, me) and not assignments
    if mentioned:
        # Any later edit may be the one that added the mention.
        edited = (change.created_at for change in changes if change.edits_words)
        return Ask(max([event.created_at, *edited]), writing, assigned)
    return Ask(event.created_at, None, assigned) if assigned else None


def other_writers(
    event: Event, recording: Recording, changes: Sequence[Change], me: str
) -> list[Member]:
    """List who else wrote the text: the creator, then editors from the latest back."""
    editors = (change.creator for change in reversed(changes) if change.edits_words)
    writers = {each.id: each for each in (recording.creator, *editors)}
    return [each for each in writers.values() if each.id not in (event.creator_id, me)]


def editor(recording: Recording, changes: Sequence[Change]) -> str | None:
    """Return who answers for an edit: anyone but the creator who had a hand in it, if only one."""
    others = {change.creator.id for change in changes if change.edits_words}
    others.discard(recording.creator.id)
    return None if len(others) > 1 else next(iter(others), recording.creator.id)
