"""One account's data, and the things that people do in it."""

import base64
import itertools
import json
import re
from dataclasses import dataclass, field
from datetime import datetime

from basecamp import mentioned_person_ids
from bs4 import BeautifulSoup

ACCOUNT = 999
EVENT_PREFIX = {
    "Comment": "comment",
    "Message": "message",
    "Todo": "todo",
    "Kanban::Card": "card",
    "Question::Answer": "question.answer",
}


def stamp(moment):
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def sgid(model, number):
    claims = {"_rails": {"data": f"gid://bc3/{model}/{number}", "pur": "attachable"}}
    return base64.urlsafe_b64encode(json.dumps(claims).encode()).decode() + "--5eed"


@dataclass(eq=False)
class Person:
    id: int
    name: str
    kind: str = "User"

    @property
    def tag(self):
        """What mentions this person."""
        return f'<bc-attachment sgid="{sgid("Person", self.id)}"></bc-attachment>'


@dataclass(eq=False)
class Bucket:
    id: int
    type: str
    members: set
    name: str = "Launch"
    campfire: "Recording" = None


@dataclass(eq=False)
class Blob:
    id: int
    name: str
    content: bytes

    @property
    def tag(self):
        return f'<bc-attachment sgid="{sgid("Attachment", self.id)}"></bc-attachment>'


@dataclass(eq=False)
class Recording:
    id: int
    type: str
    bucket: Bucket
    creator: Person
    created_at: datetime
    updated_at: datetime
    parent: "Recording | None" = None
    title: str = ""
    content: str = ""
    status: str = "active"
    upload: Blob | None = None
    uuid: str | None = None
    original_id: int | None = None
    extras: dict = field(default_factory=dict)  # further fields of its JSON, such as `due_on`
    assignees: list = field(default_factory=list)
    subscribers: set = field(default_factory=set)
    boosts: list = field(default_factory=list)
    events: list = field(default_factory=list)

    @property
    def is_line(self):
        return self.type.startswith("Chat::Lines::")

    @property
    def is_reply(self):
        return self.is_line or self.type == "Comment"

    @property
    def mentioned(self):
        rich = not self.is_line or self.type in (
            "Chat::Lines::RichText",
            "Chat::Lines::Integration",
        )
        return set(mentioned_person_ids(self.content)) if rich else set()


@dataclass(eq=False)
class Event:
    id: int
    type: str
    recording: Recording
    creator: Person
    at: datetime
    performer: Person | None = None
    details: dict = field(default_factory=dict)
    garbled: bool = False  # its row lacks a field

    @property
    def action(self):
        return self.type.rpartition(".")[2]

    @property
    def row(self):
        return {
            "id": self.id,
            "kind": self.type.replace(".", "_"),
            "action": self.action,
            "event_type": self.type,
            "created_at": stamp(self.at),
            "bucket_id": self.recording.bucket.id,
            "creator_id": self.creator.id,
            **({"details": self.details} if self.type == "boost.created" else {}),
            "performed_by_id": self.performer and self.performer.id,
            "recording_id": None if self.garbled else self.recording.id,
        }


@dataclass(eq=False)
class Item:
    """An entry in an agent's inbox."""

    id: int
    person: Person
    reason: str
    event: Event

    @property
    def row(self):
        return {
            "addressing_id": self.id,
            "reason": self.reason,
            "addressed_at": stamp(self.event.at),
            "event": self.event.row,
        }


class Account:
    def __init__(self, clock):
        self.clock = clock
        self.people, self.buckets, self.recordings, self.blobs = {}, {}, {}, {}
        self.events, self.items = [], []
        self.listeners = set()  # each is called with every new event and inbox item
        self.keeps_empty_links = True  # the reference does not say
        self._ids = itertools.count(1_000_000)
        self._event_ids = itertools.count(7_000_000)
        self._item_ids = itertools.count(1)

    def next_id(self):
        return next(self._ids)

    def person(self, name, kind="User"):
        person = Person(self.next_id(), name, kind)
        return self.people.setdefault(person.id, person)

    def bucket(self, *members, type="Project", name="Launch"):
        bucket = Bucket(self.next_id(), type, set(members), name)
        bucket.campfire = self._record("Chat::Transcript", bucket, members[0], title="Campfire")
        return self.buckets.setdefault(bucket.id, bucket)

    def ping(self, *members):
        return self.bucket(*members, type="Circle")

    def blob(self, name, content):
        blob = Blob(self.next_id(), name, content)
        return self.blobs.setdefault(sgid("Attachment", blob.id), blob)

    def replies_to(self, parent):
        return [r for r in self.recordings.values() if r.parent is parent and r.status == "active"]

    def blobs_in(self, recording):
        named = re.findall(r'sgid="([^"]+)"', recording.content)
        return [self.blobs[name] for name in named if name in self.blobs]

    # Each act returns its event, if it raises one.

    def create(self, type, bucket, by, title, content="", assignees=()):
        return self.publish(self.draft(type, bucket, by, title, content, assignees))

    def draft(self, type, bucket, by, title, content="", assignees=()):
        fields = {"title": title, "content": self.expand(content), "assignees": list(assignees)}
        return self._record(type, bucket, by, status="drafted", **fields)

    def publish(self, recording, by=None, performer=None):
        """With `by`, it arrives as one that somebody moved in from another project."""
        recording.status = "active"
        prefix = "chat.line" if recording.is_line else EVENT_PREFIX[recording.type]
        return self._raise(
            f"{prefix}.created",
            recording,
            by or recording.creator,
            performer=performer,
            mentioned=recording.mentioned | self._named_in(recording.title),
            assigned=recording.assignees,
        )

    def comment(self, on, by, content, performer=None):
        made = self._record("Comment", on.bucket, by, parent=on, content=self.expand(content))
        return self.publish(made, performer=performer)

    def line(self, bucket, by, content="", type="RichText", **fields):
        content = self.expand(content) if type == "RichText" else content
        fields |= {"parent": bucket.campfire, "content": content}
        return self.publish(self._record(f"Chat::Lines::{type}", bucket, by, **fields))

    def edit(self, recording, by, content):
        before = recording.mentioned
        recording.content, recording.updated_at = self.expand(content), self.clock.now()
        if recording.is_line:
            return None
        action = "description_changed" if recording.type == "Todo" else "content_changed"
        kind = f"{EVENT_PREFIX[recording.type]}.{action}"
        return self._raise(kind, recording, by, mentioned=recording.mentioned - before)

    def assign(self, recording, by, *people):
        added = [person for person in people if person not in recording.assignees]
        details = {
            "added_person_ids": [person.id for person in added],
            "removed_person_ids": [p.id for p in recording.assignees if p not in people],
        }
        recording.assignees, recording.updated_at = list(people), self.clock.now()
        kind = f"{EVENT_PREFIX[recording.type]}.assignment_changed"
        return self._raise(kind, recording, by, assigned=added, details=details)

    def boost(self, recording, by, content, performer=None):
        boost = {"id": self.next_id(), "content": content, "booster": by}
        recording.boosts.append(boost)
        details = {"boost_id": boost["id"], "boosted_event_id": None, "boosted_event_type": None}
        return self._raise("boost.created", recording, by, performer=performer, details=details)

    def expand(self, html):
        """Basecamp never hands back the markup that it was given."""
        page = BeautifulSoup(f"<div>{html}</div>", "html.parser")
        page.div["dir"] = "auto"
        for tag in page.find_all(["script", "style"]):
            tag.decompose()
        for tag in page.find_all("a"):
            if not tag.text and not self.keeps_empty_links:
                tag.decompose()
        for tag in page.find_all("bc-attachment"):
            if blob := self.blobs.get(tag.get("sgid")):
                tag["filename"] = caption = blob.name
            elif ids := mentioned_person_ids(str(tag)):
                tag["content-type"] = "application/vnd.basecamp.mention"
                caption = self.people[ids[0]].name.split()[0]
            else:
                continue
            tag.clear()
            figure = page.new_tag("figure")
            figure.extend([page.new_tag("img"), page.new_tag("figcaption", string=caption)])
            tag.append(figure)
        return str(page)

    def _named_in(self, title):
        return {p.id for p in self.people.values() if f"@{p.name.lower()}" in title.lower()}

    def _record(self, type, bucket, by, **fields):
        now = self.clock.now()
        recording = Recording(self.next_id(), type, bucket, by, now, now, **fields)
        return self.recordings.setdefault(recording.id, recording)

    def _raise(self, type, recording, by, *, mentioned=(), assigned=(), **fields):
        event = Event(next(self._event_ids), type, recording, by, self.clock.now(), **fields)
        recording.events.append(event)
        self.events.append(event)
        root = recording.parent if recording.is_reply else recording
        addressed = {
            "subscribed": set(root.subscribers),
            "pinged": recording.bucket.members if recording.bucket.type == "Circle" else (),
            "assigned": assigned,
            "mentioned": [self.people[number] for number in mentioned],
        }
        if type == "boost.created":
            addressed = {"boosted": [recording.creator]}
        elif type.endswith(("content_changed", "description_changed")):
            addressed = {"mentioned": addressed["mentioned"]}  # only those whom the edit added
        items = [
            Item(next(self._item_ids), person, reason, event)
            for reason, people in addressed.items()
            for person in people
            if person.kind == "Agent" and person not in (by, event.performer)
        ]
        self.items += items
        root.subscribers |= {by, *assigned, *addressed.get("mentioned", ())}
        for listener in self.listeners:
            for entry in (event, *items):
                listener(entry)
        return event
