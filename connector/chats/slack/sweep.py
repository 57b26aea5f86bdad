"""Reads from history what the socket may have missed.

A reply does not move its thread up in a channel's history: it shows only as the parent's
`latest_reply`. So a sweep reads the parents as far back as the horizon, then each thread that has
changed. Every time here is by Slack's clock.
"""

from collections import defaultdict, deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import structlog

from connector.chats.slack.api import Api, Declined, Json, pages
from connector.chats.slack.channels import joined_channels, resolve
from connector.chats.slack.payloads import Malformed, Posted, parse_message, reactions_on
from connector.chats.slack.settings import SlackSettings
from connector.chats.slack.timestamps import from_ts, to_ts
from connector.ports import Clock, Feed, Reaction, Throttled, Unavailable, sleep_with_heartbeat

log = structlog.get_logger()

CALLS_PER_MINUTE = 45  # of each method. Slack allows 50, and turns need a few of them too
FIRST_LOOK = 20  # channels that a first run reads before it opens the socket
SECOND = timedelta(seconds=1)


@dataclass
class Changes:
    """What was written or edited in one channel. After a `failure` there may be more."""

    found: dict[str, Posted] = field(default_factory=dict)  # by `ts`: a broadcast is read twice
    failure: str | None = None


class Sweeper:
    def __init__(self, api: Api, clock: Clock, feed: Feed, settings: SlackSettings) -> None:
        self._api = api
        self._clock = clock
        self._feed = feed
        self._horizon = settings.horizon
        self._served = settings.channels
        self.named: dict[str, str] = {}  # what each of those stood for when it last matched
        self._reported: set[Malformed] = set()  # each sweep meets them again
        self._calls: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=CALLS_PER_MINUTE))

    async def time(self) -> datetime:
        while True:
            try:
                return await self._api.time()
            except Throttled as limit:
                await self._sit_out(limit)

    async def present(self) -> datetime:
        """Find the moment that separates old messages from new, for a first run.

        Our clock may be wrong and Slack tells only the second, so what is already there decides
        where in that second the line falls. A few seconds' looking is enough for that.
        """
        second = present = await self.time()
        give_up = self._clock.monotonic() + 5
        for channel in (await self.channels())[:FIRST_LOOK]:
            if self._clock.monotonic() > give_up:
                break
            for posted in (await self.read_channel(channel, second, second, set())).found.values():
                if posted.changed_at < second + SECOND:
                    present = max(present, posted.changed_at)
        return present

    async def channels(self) -> list[str]:
        """List the conversations that the bot is in and serves."""
        joined = await joined_channels(self._api, self._call)
        # A channel that is renamed stays served, as it keeps its settings.
        known = self.named | resolve(self._served, joined)
        self.named = {name: known[name] for name in self._served if name in known}
        return [each for each in joined if not self._served or each in self.named.values()]

    async def remembered(self, floor: datetime) -> defaultdict[str, set[str]]:
        """List, by channel, the threads in which the bot was asked within the horizon."""
        threads = defaultdict(set)
        for channel, thread in await self._feed.threads(floor - self._horizon):
            threads[channel].add(thread)
        return threads

    async def read_channel(
        self,
        channel: str,
        floor: datetime,
        now: datetime,
        remembered: set[str],
        meanwhile: Callable[[], Awaitable[None]] | None = None,
    ) -> Changes:
        """Read what changed after `floor`, in the channel and in its threads.

        That can take minutes, so more urgent reads, `meanwhile`, go before each thread.
        """
        bot = await self._api.identity()
        changes, oldest = Changes(), floor - self._horizon
        threads = {ts for ts in remembered if from_ts(ts) <= oldest}
        async with self._guarded(changes):
            async for posted in self._messages("conversations.history", channel, oldest, now):
                if posted.changed_at > floor:
                    changes.found[posted.ts] = posted
                replied = posted.latest_reply and from_ts(posted.latest_reply) > floor
                if replied and posted.reply_users != [bot.user_id]:
                    threads.add(posted.ts)
        for thread in sorted(threads):
            if meanwhile:
                await meanwhile()
            replies = await self.read_thread(channel, thread, floor, now)
            changes.found |= replies.found
            changes.failure = changes.failure or replies.failure
        return changes

    async def read_thread(
        self, channel: str, thread: str, floor: datetime, now: datetime, *, whole: bool = False
    ) -> Changes:
        """Read the replies after `floor`. Only reading it `whole` shows edits to earlier ones."""
        changes, oldest = Changes(), from_ts(thread) if whole else floor
        async with self._guarded(changes):
            async for posted in self._messages(
                "conversations.replies", channel, oldest, now, ts=thread
            ):
                if posted.changed_at > floor:
                    changes.found[posted.ts] = posted
        return changes

    async def read_reactions(
        self, channel: str, thread: str, ts: str, now: datetime
    ) -> list[Reaction]:
        changes = await self.read_thread(channel, thread, from_ts(ts) - SECOND, now)
        return reactions_on(changes.found[ts], now) if ts in changes.found else []

    @asynccontextmanager
    async def _guarded(self, changes: Changes) -> AsyncIterator[None]:
        """Keep one conversation's failure to itself."""
        try:
            yield
        except Declined as error:
            if error.code != "thread_not_found":
                changes.failure = str(error)
        except Unavailable as error:
            await self.time()  # this raises if all of Slack is down
            changes.failure = str(error)

    async def _messages(
        self, method: str, channel: str, oldest: datetime, now: datetime, **place: str
    ) -> AsyncIterator[Posted]:
        # Given one bound, Slack may page from the far end.
        bounds = {"oldest": to_ts(oldest), "latest": to_ts(now + timedelta(days=1))}
        async for raw in pages(self._call, method, "messages", channel=channel, **bounds, **place):
            message = parse_message(raw, channel)
            if isinstance(message, Posted):
                yield message
            elif message not in self._reported:
                self._reported.add(message)
                await self._feed.report_skipped(channel, message.ts, message.why)

    async def _call(self, method: str, **arguments: Any) -> Json:
        calls = self._calls[method]
        while True:
            if len(calls) == CALLS_PER_MINUTE:
                await sleep_with_heartbeat(
                    calls[0] + 60 - self._clock.monotonic(), self._feed, self._clock
                )
            calls.append(self._clock.monotonic())
            self._feed.heartbeat()
            try:
                return await self._api.call(method, **arguments)
            except Throttled as limit:
                await self._sit_out(limit)

    async def _sit_out(self, limit: Throttled) -> None:
        log.info("the sweep is waiting", cause=str(limit), seconds=limit.retry_after)
        await sleep_with_heartbeat(limit.retry_after or 1.0, self._feed, self._clock)
