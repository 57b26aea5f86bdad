"""The lane that can be relied on: it alone moves the checkpoint, about 30 s behind the present."""

from datetime import timedelta
from typing import NoReturn

import structlog
from pydantic import AwareDatetime

from connector.chats.basecamp.api import Api, Rejected
from connector.chats.basecamp.payloads import Garbled, Page, Payload
from connector.chats.basecamp.rows import Rows
from connector.chats.basecamp.sources import Row, Source, place_of
from connector.ports import Clock, Feed, sleep_with_heartbeat

log = structlog.get_logger()

OUT_OF_ORDER = timedelta(hours=1)  # rows come by id, and their times may not quite agree


class Checkpoint(Payload):
    """The feed position, with a row number and a time to fall back on if it expires."""

    source: str
    position: str | None = None
    last: int | None = None  # the highest row number that a poll has served
    floor: AwareDatetime  # all that is older was read, or came before the first run
    replaying: bool = False  # walking from the oldest row that Basecamp holds


async def fetch_page(api: Api, source: Source, **entry: str) -> Page:
    query = source.filters | entry
    if source.inbox:
        body, rows = await api.call(lambda a: a.event_feed.poll_inbox(**query)), "items"
    else:
        body, rows = await api.call(lambda a: a.event_feed.poll_events(**query)), "events"
    return Page.read({**body, "rows": body.get(rows)} if isinstance(body, dict) else body)


class Poller:
    def __init__(self, api: Api, source: Source, rows: Rows, feed: Feed, clock: Clock) -> None:
        self._rows = rows
        self._api = api
        self._source = source
        self._feed = feed
        self._clock = clock

    async def run(self, interval: timedelta) -> NoReturn:
        try:
            checkpoint = await self._start()
            while True:
                page, checkpoint = await self._next_page(checkpoint)
                checkpoint = await self._store(page, checkpoint)
                if not page.next:
                    await sleep_with_heartbeat(interval.total_seconds(), self._feed, self._clock)
        except Rejected as error:
            raise self._api.shut_out(error) from None

    async def _start(self) -> Checkpoint:
        name = self._source.name
        if self._feed.checkpoint is None:
            now = await self._api.server_time() or self._clock.now()
            return Checkpoint(source=name, floor=now)
        stored = Checkpoint.read(self._feed.checkpoint)
        if stored.source == name:
            return stored
        return Checkpoint(source=name, floor=stored.floor, replaying=True)

    async def _next_page(self, at: Checkpoint) -> tuple[Page, Checkpoint]:
        """Fetch the next page by position. Following `next` could send the token elsewhere."""
        if at.position is None:
            return await self._fetch(since="0" if at.replaying else "now"), at
        try:
            return await self._fetch(position=at.position), at
        except Rejected as error:
            if error.status not in (400, 409, 410):
                raise
            log.warning("basecamp refused the feed position", status=error.status)
            expired = error.status == 410
        # If the 400 had another cause, the fetch below raises it and the checkpoint stays.
        if at.last is not None and not expired:
            try:
                return await self._fetch(since=str(at.last)), at
            except Rejected as error:
                if error.status != 410:
                    raise
                expired = True
        page = await self._fetch(since="0")
        if expired:
            await self._feed.report_gap(
                "Basecamp no longer holds its feed back to where we stopped. "
                f"Mentions made after {at.floor:%Y-%m-%d %H:%M} UTC may be missing."
            )
        return page, Checkpoint(source=at.source, floor=at.floor, replaying=True)

    async def _fetch(self, **entry: str) -> Page:
        return await fetch_page(self._api, self._source, **entry)

    async def _store(self, page: Page, at: Checkpoint) -> Checkpoint:
        rows = await self._readable(page)
        wanted = [row for row in rows if self._wanted(row, at)]
        after = Checkpoint(
            source=at.source,
            position=page.position,
            last=max((row.number for row in rows), default=at.last),
            floor=max([at.floor, *(row.event.created_at - OUT_OF_ORDER for row in rows)]),
            replaying=at.replaying and bool(page.next),
        )
        await self._rows.poll(wanted, after.model_dump(mode="json"), more=bool(page.next))
        return after

    async def _readable(self, page: Page) -> list[Row]:
        rows = []
        for data in page.rows:
            try:
                rows.append(self._source.read(data))
            except Garbled as error:
                await self._feed.report_skipped(*place_of(data), str(error))
        return rows

    def _wanted(self, row: Row, at: Checkpoint) -> bool:
        if row.event.event_type not in self._source.types:
            log.info("skipped an unknown basecamp event", type=row.event.event_type)
            return False
        if at.replaying and row.event.created_at < at.floor:
            return False
        return self._source.concerns_us(row)
