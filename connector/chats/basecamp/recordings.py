"""Fetching recordings, and the threads that they form."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import structlog
from basecamp import AsyncAccountClient

from connector.chats.basecamp.api import Api
from connector.chats.basecamp.payloads import Change, Event, Garbled, Link, Project, Recording
from connector.ports import Refused

log = structlog.get_logger()

MAX_LINE_PAGES = 20  # about 1,800 lines

_READERS: dict[str, Callable[[AsyncAccountClient, int], Awaitable[Any]]] = {
    "Comment": lambda a, number: a.comments.get(comment_id=number),
    "Message": lambda a, number: a.messages.get(message_id=number),
    "Todo": lambda a, number: a.todos.get(todo_id=number),
    "Kanban::Card": lambda a, number: a.cards.get(card_id=number),
    "Question::Answer": lambda a, number: a.checkins.get_answer(answer_id=number),
    "Document": lambda a, number: a.documents.get(document_id=number),
}
_TYPE_OF_EVENT = {
    "comment": "Comment",
    "message": "Message",
    "todo": "Todo",
    "card": "Kanban::Card",
    "question": "Question::Answer",
}


@dataclass(frozen=True, slots=True)
class Thread:
    """A recording with its comments, or a whole Campfire. A Ping has one Campfire."""

    id: int
    is_campfire: bool

    @classmethod
    def named(cls, name: str) -> Self:
        return cls(int(name.removeprefix("campfire:")), name.startswith("campfire:"))

    @property
    def name(self) -> str:
        return f"campfire:{self.id}" if self.is_campfire else str(self.id)


def root_of(recording: Recording) -> Link:
    """Return the root of the recording's thread."""
    if not recording.is_reply:
        return Link(id=recording.id, type=recording.type)
    if recording.parent is None:
        raise Garbled("Basecamp's answer has no usable parent")
    return recording.parent


class Recordings:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._campfires: dict[int, Thread] = {}  # where each bucket's last line was found

    async def behind(self, event: Event) -> Recording:
        kind = event.event_type.partition(".")[0]
        if kind == "chat":
            return await self._line(event)
        recording = await self.get(Link(id=event.recording_id, type=_TYPE_OF_EVENT[kind]))
        if recording.bucket.id != event.bucket_id:
            raise Refused("the recording has moved to another project")
        return recording

    async def get(self, link: Link) -> Recording:
        reader = _READERS.get(link.type, _read_any)
        return Recording.read(await self._api.call(lambda a: reader(a, link.id)))

    async def line(self, campfire: Thread, number: int) -> Recording:
        where = {"campfire_id": campfire.id, "line_id": number}
        return Recording.read(await self._api.call(lambda a: a.campfires.get_line(**where)))

    async def campfire_of(self, project_id: int) -> Thread | None:
        project = await self._api.call(lambda a: a.projects.get(project_id=project_id))
        campfire = Project.read(project).campfire_id
        return None if campfire is None else Thread(campfire, is_campfire=True)

    async def changes(self, recording_id: int) -> list[Change]:
        rows = await self._api.call(lambda a: a.events.list(recording_id=recording_id))
        return sorted(map(Change.read, rows), key=lambda change: change.id)

    async def newest_first(self, thread: Thread) -> AsyncIterator[Recording]:
        """Yield the thread's comments or lines."""
        if not thread.is_campfire:
            # Their order is not documented, so all are needed.
            rows = await self._api.call(lambda a: a.comments.list(recording_id=thread.id))
            for comment in _sorted(rows):
                yield comment
            return
        for page in range(1, MAX_LINE_PAGES + 1):
            rows = await self._api.call(partial(_list_lines, thread.id, page))
            for line in _sorted(rows):
                yield line
            if not rows.meta.truncated:
                return

    async def _line(self, event: Event) -> Recording:
        """Fetch a line. The event does not name its Campfire, so try the last one used first."""
        bucket, line = event.bucket_id, event.recording_id
        if bucket in self._campfires:
            with suppress(Refused):
                return await self.line(self._campfires[bucket], line)
        summary = await self._api.call(
            lambda a: a.recordings.summarize(
                bucket_id=bucket, recording_id=line, event_type=event.event_type
            )
        )
        self._campfires[bucket] = Thread(summary["campfire_id"], is_campfire=True)
        return await self.line(self._campfires[bucket], line)


async def _read_any(account: AsyncAccountClient, number: int) -> Any:
    return (await account.http.get(account.account_path(f"/recordings/{number}.json"))).json()


async def _list_lines(campfire: int, page: int, account: AsyncAccountClient) -> Any:
    return await account.campfires.list_lines(
        campfire_id=campfire, sort="created_at", direction="desc", page=page
    )


def _sorted(rows: list[Any]) -> list[Recording]:
    found = []
    for row in rows:
        try:
            found.append(Recording.read(row))
        except Garbled as error:
            number = row.get("id") if isinstance(row, dict) else None
            log.warning("skipped a basecamp comment or line", id=number, cause=str(error))
    return sorted((each for each in found if each.is_live), key=lambda each: -each.id)
