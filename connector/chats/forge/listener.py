"""The feed: polls each repository from its own place in the checkpoint."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, NoReturn

from connector.chats.forge import incoming
from connector.chats.forge.api import Api
from connector.chats.forge.payloads import Emoji, Repo, parse_each
from connector.chats.forge.people import People
from connector.chats.forge.reader import ONE_SECOND, STOPS_EVERYTHING, Reader
from connector.chats.forge.repositories import Repositories
from connector.chats.forge.writing import Kind, Writing, to_events, to_message
from connector.ports import (
    ChatError,
    Edit,
    Feed,
    Message,
    Reaction,
    Refused,
    Unavailable,
    sleep_with_heartbeat,
)
from connector.ports.markup import MAX_PART

OVERLAP = timedelta(minutes=5)  # how late a row may appear in a list, and still be read

_EMOJI = {"+1": "👍", "-1": "👎"}


@dataclass
class Place:
    """How far one repository has been read. All times are the server's."""

    name: str  # as the settings list it
    began: datetime  # nothing from before this is ever delivered
    mark: datetime  # when the latest whole reading started
    # Times are in whole seconds, so what the first reading found in the second `began` is listed.
    earlier: list[str] | None = None

    since: datetime = field(init=False)  # what we ask the forge for
    delivered: dict[str, int] = field(default_factory=dict)  # a hash of each writing's words
    reported: set[tuple[str, str]] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.since = self.floor

    @property
    def floor(self) -> datetime:
        return max(self.began, self.mark - OVERLAP)

    def covers(self, writing: Writing) -> bool:
        if writing.made_at < self.began or writing.id in (self.earlier or ()):
            return False
        # Any activity moves an issue's time, and must not bring back the mention that opened it.
        edited = writing.kind is not Kind.OPENING and writing.updated_at >= self.since
        return edited or writing.made_at >= self.since

    def move_to(self, mark: datetime, listed: Sequence[Writing]) -> None:
        """`since` moves only to leave a row behind: GitHub answers a repeated query for free."""
        self.mark = mark
        expired = (self.since - ONE_SECOND <= each.updated_at < self.floor for each in listed)
        if self.floor < self.since or any(expired):
            self.since = self.floor

    def to_json(self) -> dict[str, Any]:
        times = {"began": self.began.isoformat(), "mark": self.mark.isoformat()}
        return {"name": self.name, "earlier": self.earlier, **times}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Place":
        began, mark = (datetime.fromisoformat(stored[key]) for key in ("began", "mark"))
        return cls(stored["name"], began, mark, stored["earlier"])


class Listener:
    def __init__(
        self,
        api: Api,
        repositories: Repositories,
        open_reader: Callable[[Repo], Reader],
        feed: Feed,
        started_at: datetime,
    ) -> None:
        self._api = api
        self._repositories = repositories
        self._open_reader = open_reader
        self._feed = feed
        self._started_at = started_at
        self._people = People(api)
        self._readable: dict[str, Repo] = {}  # in this poll, by channel
        self._caught_up = False
        # Another server numbers its repositories differently.
        stored = feed.checkpoint or {}
        places = stored["repositories"] if stored.get("url") == api.settings.api_url else {}
        self._places = {channel: Place.from_json(place) for channel, place in places.items()}

    async def run(self) -> NoReturn:
        while True:
            await self._poll()
            poll = self._api.settings.poll.total_seconds()
            await sleep_with_heartbeat(poll, self._feed, self._api.clock)

    async def _poll(self) -> None:
        names, outages = self._api.settings.repositories, []
        self._readable = {}
        for name in names:
            try:
                failure = await self._read(name)
            except STOPS_EVERYTHING:
                raise
            except ChatError as error:
                failure = error
                outages += [error] if isinstance(error, Unavailable) else []
            await self._report(name, failure)
        if len(outages) == len(names):
            raise outages[0]
        # A repository that is listed again later starts at the present, as a new one does.
        self._places = {key: place for key, place in self._places.items() if place.name in names}
        await self._feed.deliver(await self._reactions(), self._checkpoint())
        self._caught_up = True

    async def _report(self, name: str, error: ChatError | None) -> None:
        """A repository that has never been read has only its name to go by."""
        ids = [channel for channel, place in self._places.items() if place.name == name]
        *formerly, channel = dict.fromkeys([name, *ids])
        for each in formerly:
            await self._feed.report_channel(each, None)
        await self._feed.report_channel(channel, f"{name}: {error}" if error else None)

    def _checkpoint(self) -> dict[str, Any]:
        places = {channel: place.to_json() for channel, place in self._places.items()}
        return {"url": self._api.settings.api_url, "repositories": places}

    async def _read(self, name: str) -> ChatError | None:
        """Deliver what is new in one repository. Returns the error that hid a part of it."""
        repo = await self._repositories.get(name)
        if repo.channel in self._readable:  # it is listed under two names
            return None
        self._readable[repo.channel] = repo
        now = self._api.server_time or self._api.clock.now()
        start = Place(name, self._started_at, self._started_at)
        place = self._places.setdefault(repo.channel, start)
        place.name = name
        if repo.archived:
            raise Refused("the repository is archived")
        reader, me = self._open_reader(repo), await self._api.me()
        listed = await reader.changed(place.since)
        if place.earlier is None:
            place.earlier = [each.id for each in listed if each.made_at == place.began]
        current = {
            each.id: each
            for each in sorted(listed, key=lambda each: each.order)
            if place.covers(each)
            and each.source.user.id != me.id
            and not each.source.original_author
        }
        words = {each.id: hash(each.source.body) for each in current.values()}
        new = [
            replace(each, edited_at=each.updated_at) if each.id in place.delivered else each
            for each in current.values()
            if place.delivered.get(each.id) != words[each.id]
        ]
        vouched = await reader.with_editors(new)
        events = [event for each in vouched for event in await self._events(each, reader)]
        if events:
            events.sort(key=lambda event: event.made_at)
            await self._feed.deliver(events, more=not self._caught_up)
        place.delivered = {key: old for key, old in place.delivered.items() if key in current}
        place.delivered |= {each.id: words[each.id] for each in vouched}
        for row_id, why in sorted(set(reader.skipped) - place.reported):
            await self._feed.report_skipped(repo.channel, row_id, why)
        place.reported = set(reader.skipped)
        if reader.failure is None:
            place.move_to(now, listed)
        return reader.failure

    async def _events(self, writing: Writing, reader: Reader) -> list[Message | Edit]:
        me, body = await self._api.me(), writing.source.body
        words = await asyncio.to_thread(incoming.read, body, me.login)
        self._feed.heartbeat()
        message = to_message(writing, words, reader.repo.channel, me)
        if not words.addressed and f"@{me.login.lower()}" in body[MAX_PART:].lower():
            why = f"a mention must be within the first {MAX_PART:,} characters"
            reader.skipped.append((writing.id, why))
        # Each name costs a call, which strangers must not be able to spend.
        if words.others and await self._feed.allows(message.sender):
            message = replace(message, mentions=await self._people.ids_of(words.others))
        return to_events(writing, message)

    async def _reactions(self) -> list[Reaction]:
        """No list shows reactions, so each open question is asked for its own."""
        found, me = [], await self._api.me()
        for to, message_id in await self._feed.open_questions():
            rows: list[object] = []
            if repo := self._readable.get(to.channel):
                with suppress(Refused, Unavailable):  # the next poll asks again
                    path = self._api.path_of(repo, message_id)
                    rows = await self._api.rows(f"{path}/reactions")
            found += [
                Reaction(
                    channel=to.channel,
                    message_id=message_id,
                    sender=str(row.user.id),
                    sender_name=row.user.login,
                    made_at=row.created_at,
                    emoji=_EMOJI[row.content],
                    from_bot=row.user.is_bot,
                )
                for row in parse_each(Emoji, rows)
                if row.content in _EMOJI and row.user.id != me.id
            ]
        return sorted(found, key=lambda reaction: reaction.made_at)
