"""Hears what becomes of a request after it was read: an edit, or a move to the trash.

Basecamp's feed tells of no deletion and of no edit to a line, and an agent's inbox of no edit at
all. So the latest requests are read again at each poll. An edit that the feed does tell of only
brings that forward.
"""

import asyncio
from collections.abc import Collection
from datetime import timedelta

import structlog
from pydantic import AwareDatetime

from connector.chats.basecamp import asking
from connector.chats.basecamp.api import Api
from connector.chats.basecamp.payloads import Link, Payload, Recording
from connector.chats.basecamp.reading import Origin, as_message
from connector.chats.basecamp.recordings import Recordings, Thread
from connector.ports import Clock, Edit, Feed, Message, Notes, Refused, Unavailable, Withdrawal

log = structlog.get_logger()

MAX_KEPT = 100
MAX_POLLED = 10  # each costs a call at every poll
POLLED_FOR = timedelta(minutes=30)


class _Watched(Payload):
    thread: str
    recording: Link
    words: str  # a digest
    since: AwareDatetime  # by our clock


class Watcher:
    def __init__(self, api: Api, recordings: Recordings, notes: Notes, clock: Clock) -> None:
        self._api = api
        self._recordings = recordings
        self._notes = notes
        self._clock = clock
        self._noting = asyncio.Lock()

    async def watch(self, request: Message) -> None:
        origin = Origin.read(request.ref)
        is_root = origin.recording == origin.root.id
        link = origin.root if is_root else Link(id=origin.recording, type="Comment")
        new = _Watched(
            thread=request.thread, recording=link, words=origin.words, since=self._clock.now()
        )
        async with self._noting:
            watched = await self._watched()
            # If it is known, these words may be an edit that has yet to be handed in.
            if all(each.recording != link for each in watched):
                await self._save([*watched, new][-MAX_KEPT:])

    async def check_latest(self, feed: Feed, *, however_old: bool) -> None:
        for each in (await self._watched())[-MAX_POLLED:]:
            if however_old or self._clock.now() - each.since < POLLED_FOR:
                await self._check(each, feed)

    async def check(self, recording_ids: Collection[int], feed: Feed) -> None:
        for each in await self._watched() if recording_ids else ():
            if each.recording.id in recording_ids:
                await self._check(each, feed)

    async def _check(self, watched: _Watched, feed: Feed) -> None:
        feed.heartbeat()
        try:
            recording = await self._read(watched)
            change = await self._change_to(recording, watched.words)
        except Refused:  # deleted, or out of our sight: there is no telling which
            await self._replace(watched, None)
        except Unavailable as error:
            log.info("cannot read a request again", id=watched.recording.id, cause=str(error))
        else:
            if change:
                await feed.deliver([change])
                edited = watched.model_copy(update={"words": recording.digest})
                await self._replace(watched, edited if isinstance(change, Edit) else None)

    async def _change_to(self, recording: Recording, words: str) -> Edit | Withdrawal | None:
        channel = str(recording.bucket.id)
        if recording.status in ("trashed", "deleted"):
            return Withdrawal(channel, recording.subject)
        if recording.digest == words:
            return None
        message = await asyncio.to_thread(as_message, recording, (await self._api.me()).id)
        changes = [] if recording.is_line else await self._recordings.changes(recording.id)
        return Edit(
            channel=channel,
            message_id=recording.subject,
            editor=asking.editor(recording, changes),
            text=message.text,
            made_at=recording.updated_at or self._clock.now(),
        )

    async def _read(self, watched: _Watched) -> Recording:
        if (thread := Thread.named(watched.thread)).is_campfire:
            return await self._recordings.line(thread, watched.recording.id)
        return await self._recordings.get(watched.recording)

    async def _replace(self, old: _Watched, new: _Watched | None) -> None:
        async with self._noting:
            kept = (new if each == old else each for each in await self._watched())
            await self._save([each for each in kept if each])

    async def _watched(self) -> list[_Watched]:
        return [_Watched.read(each) for each in await self._notes.get("watched") or ()]

    async def _save(self, watched: list[_Watched]) -> None:
        await self._notes.put("watched", [each.model_dump(mode="json") for each in watched])
