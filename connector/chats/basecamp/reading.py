"""From a pointer to the whole message, and from a message to what was said before it."""

import asyncio
from dataclasses import replace
from datetime import timedelta

from pydantic import AwareDatetime

from connector.chats.basecamp import asking, richtext
from connector.chats.basecamp.api import Api, Rejected
from connector.chats.basecamp.payloads import Change, Event, Link, Member, Payload, Ping, Recording
from connector.chats.basecamp.recordings import Recordings, Thread, root_of
from connector.chats.basecamp.sources import REPLIES, Pointer
from connector.ports import Address, Attachment, Clock, Message, Refused, Unavailable

# "Not found" means both "deleted" and "not there yet". Only time tells them apart.
NOT_FOUND_TIMEOUT = timedelta(minutes=15)


class Origin(Payload):
    """The `ref` of a whole message."""

    recording: int
    root: Link
    at: AwareDatetime
    in_ping: bool = False
    for_clients: bool = False
    words: str = ""  # its `Recording.digest`


def as_message(recording: Recording, me: str) -> Message:
    root = root_of(recording)
    origin = Origin(
        recording=recording.id,
        root=root,
        at=recording.created_at,
        in_ping=recording.bucket.type == "Circle",
        for_clients=recording.visible_to_clients,
        words=recording.digest,
    )
    html = recording.body if recording.is_rich else ""
    return Message(
        channel=str(recording.bucket.id),
        thread=Thread(root.id, recording.is_line).name,
        message_id=str(recording.id),
        sender=recording.creator.id,
        sender_name=recording.creator.name,
        text=_text_of(recording, me),
        made_at=recording.created_at,
        url=recording.app_url,
        addressed=False,
        from_bot=recording.creator.is_bot,
        ours=recording.creator.id == me,
        opens_thread=not recording.is_reply and recording.comments_count == 0,
        attachments=tuple(
            Attachment(file.filename, file.byte_size, {"url": file.download_url})
            for file in recording.files
        ),
        ref=origin.model_dump(mode="json"),
        mentions=tuple(person for person in richtext.mentioned(html) if person != me),
        to_other=richtext.addressee(html) not in (None, me),
        reply_to=str(recording.original_id) if recording.original_id else None,
    )


def _text_of(recording: Recording, me: str) -> str:
    if not recording.is_rich:
        return recording.body.strip()
    handed_over = {file.filename for file in recording.files}
    body = richtext.as_markdown(recording.body, without=me, files=handed_over)
    titled = recording.title and not recording.is_reply and not body.startswith(recording.title)
    steps = (f"- [{'x' if step.completed else ' '}] {step.title}" for step in recording.steps or ())
    due = recording.due_on and f"Due on {recording.due_on}"
    return "\n\n".join(
        filter(None, [recording.title if titled else "", body, "\n".join(steps), due])
    )


class Reader:
    def __init__(self, api: Api, recordings: Recordings, clock: Clock) -> None:
        self._api = api
        self._recordings = recordings
        self._clock = clock

    async def look_up(self, message: Message) -> Message | None:
        pointer = Pointer.read(message.ref)
        try:
            return await self._follow(pointer.event, pointer.reason)
        except Refused as error:
            if self._clock.now() - pointer.seen_at < NOT_FOUND_TIMEOUT:
                raise Unavailable(f"the recording cannot be read yet: {error}") from None
            raise

    async def history(self, before: Address, limit: int) -> list[Message]:
        if before.thread is None:
            return []
        me = (await self._api.me()).id
        origin, thread = Origin.read(before.ref), Thread.named(before.thread)
        is_root = origin.recording == thread.id
        earlier: list[Recording] = []
        async for reply in self._recordings.newest_first(thread):
            if len(earlier) >= limit:
                break
            if reply.created_at <= origin.at if is_root else reply.id < origin.recording:
                earlier.append(reply)
        # Leave out the root if it is a Campfire, which has no opening, or is the request itself.
        if not thread.is_campfire and not is_root:
            earlier.append(await self._recordings.get(origin.root))
        return await asyncio.to_thread(lambda: [as_message(r, me) for r in reversed(earlier)])

    async def channel_history(self, before: Address, limit: int) -> list[Message]:
        """Read the project's Campfire, which is where people talk outside of any item."""
        me = (await self._api.me()).id
        origin = Origin.read(before.ref) if before.thread else None
        campfire = await self._recordings.campfire_of(int(before.channel))
        if campfire is None:
            return []
        earlier: list[Recording] = []
        async for line in self._recordings.newest_first(campfire):
            # An answer that clients can read must not draw on what is kept from them.
            private = origin and origin.for_clients and not line.visible_to_clients
            if private or len(earlier) >= limit:
                break
            if origin is None or line.created_at < origin.at:
                earlier.append(line)
        return await asyncio.to_thread(lambda: [as_message(r, me) for r in reversed(earlier)])

    async def replied_to(self, reply: Address, message_id: str) -> Message | None:
        try:
            line = await self._recordings.line(Thread.named(reply.thread or ""), int(message_id))
        except Rejected as error:
            if error.status == 404:
                return None
            raise
        me = (await self._api.me()).id
        return await asyncio.to_thread(as_message, line, me) if line.is_live else None

    async def _follow(self, event: Event, reason: str | None) -> Message | None:
        me = (await self._api.me()).id
        recording = await self._recordings.behind(event)
        if not recording.is_live:
            return None
        mentioned = await asyncio.to_thread(asking.mentions, recording, reason, me)
        changes: list[Change] = []
        ask = None
        if mentioned or asking.is_assignee(recording, me) or await self._is_direct(recording):
            changes = await self._changes(event, recording)
            ask = asking.what_is_asked(
                event, recording, changes, mentioned or recording.is_line, me
            )
        if ask is None and event.event_type not in REPLIES:
            return None

        written = await asyncio.to_thread(as_message, recording, me)
        actor = await self._actor(event, recording)
        writers = asking.other_writers(event, recording, changes, me)
        made_at = ask.made_at if ask else event.created_at
        lead = "This was assigned to you: " if ask and ask.assigned else ""
        return replace(
            written,
            message_id=str(event.id),
            sender=actor.id,
            sender_name=actor.name,
            authors=tuple(writer.id for writer in writers),
            text=lead + written.text,
            made_at=made_at,
            addressed=ask is not None,
            subject=ask.subject if ask else None,
            from_bot=bool(event.performed_by_id) or any(p.is_bot for p in (actor, *writers)),
            ours=False,
            ref={**written.ref, "at": made_at.isoformat()},
        )

    async def _is_direct(self, recording: Recording) -> bool:
        """Whether this is a one-to-one Ping. Never cached, since people can be added."""
        if not recording.is_line or recording.bucket.type != "Circle":
            return False
        try:
            ping = await self._api.call(lambda a: a.pings.get(ping_id=recording.bucket.id))
        except Rejected as error:
            if error.status == 403:  # Pings are switched off
                return False
            raise
        return len(Ping.read(ping).people) == 1

    async def _changes(self, event: Event, recording: Recording) -> list[Change]:
        if asking.is_assignment(event):
            changes = await self._recordings.changes(recording.id)
            if all(change.id != event.id for change in changes):
                raise Refused("the assignment is not in the recording's log")
            return changes
        if recording.is_line or (
            recording.is_reply and recording.updated_at == recording.created_at
        ):
            return []
        return await self._recordings.changes(recording.id)

    async def _actor(self, event: Event, recording: Recording) -> Member:
        if event.creator_id == recording.creator.id:
            return recording.creator
        return Member.read(await self._api.call(lambda a: a.people.get(person_id=event.creator_id)))
