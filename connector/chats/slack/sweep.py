"""Reads from history what the socket may have missed.

A reply does not move its thread up in a channel's history: it shows only as the parent's
`latest_reply`. So a sweep reads the parents as far back as the horizon, then each thread that has
changed. Every time here is by Slack's clock.
"""

from collections import defaultdict, deque
from collections.abc import AsyncIterator
from datetime import datetime, timedelta
from typing import Any

import structlog

from connector.chats.slack.api import Api, Declined, Json, pages, required
from connector.chats.slack.payloads import Posted, parse_message
from connector.chats.slack.timestamps import from_ts, to_ts
from connector.ports import Clock, Feed, Throttled, Unavailable, sleep_with_heartbeat

log = structlog.get_logger()

CALLS_PER_MINUTE = 45  # of each method. Slack allows 50, and turns need a few of them too
SECOND = timedelta(seconds=1)

# Each kind of conversation, and how the names of its scopes begin.
_KINDS = {"public_channel": "channels", "private_channel": "groups", "im": "im", "mpim": "mpim"}
_OUT_OF_REACH = {
    "access_denied",
    "channel_is_limited_access",
    "channel_not_found",
    "ekm_access_denied",
    "is_archived",
    "not_in_channel",
    "thread_not_found",
}


async def conversation_kinds(api: Api) -> str:
    """List the kinds that the token may read. Asking for another fails the whole list."""
    scopes = (await api.identity()).scopes or frozenset()
    granted = [kind for kind, x in _KINDS.items() if {f"{x}:read", f"{x}:history"} <= scopes]
    return ",".join(granted or _KINDS)


class Sweeper:
    def __init__(self, api: Api, clock: Clock, feed: Feed, horizon: timedelta) -> None:
        self._api = api
        self._clock = clock
        self._feed = feed
        self._horizon = horizon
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
        for channel in await self._channels():
            if self._clock.monotonic() > give_up:
                break
            async for posted in self._changes(channel, second, second, remembered=set()):
                if posted.changed_at < second + SECOND:
                    present = max(present, posted.changed_at)
        return present

    async def read(self, floor: datetime, now: datetime) -> AsyncIterator[list[Posted]]:
        """Yield, channel by channel, what was written or edited after `floor`."""
        remembered = defaultdict(set)
        for channel, thread in await self._feed.threads(floor - self._horizon):
            remembered[channel].add(thread)
        for channel in await self._channels():
            changes = self._changes(channel, floor, now, remembered[channel])
            # A reply that was also sent to the channel is found twice.
            yield list({posted.ts: posted async for posted in changes}.values())

    async def _channels(self) -> list[str]:
        kinds = await conversation_kinds(self._api)
        found = pages(
            self._call, "users.conversations", "channels", types=kinds, exclude_archived=True
        )
        return [required(channel, "id", str) async for channel in found]

    async def _changes(
        self, channel: str, floor: datetime, now: datetime, remembered: set[str]
    ) -> AsyncIterator[Posted]:
        bot = await self._api.identity()
        oldest = floor - self._horizon
        latest = to_ts(now + timedelta(days=1))  # given one bound, Slack may page from the far end
        threads = {ts for ts in remembered if from_ts(ts) <= oldest}
        async for posted in self._messages(
            "conversations.history", channel, oldest=to_ts(oldest), latest=latest
        ):
            if posted.changed_at > floor:
                yield posted
            replied = posted.latest_reply and from_ts(posted.latest_reply) > floor
            if replied and posted.reply_users != [bot.user_id]:
                threads.add(posted.ts)
        for thread in sorted(threads):
            async for posted in self._messages(
                "conversations.replies", channel, ts=thread, oldest=to_ts(floor), latest=latest
            ):
                if posted.changed_at > floor:
                    yield posted

    async def _messages(self, method: str, channel: str, **bounds: str) -> AsyncIterator[Posted]:
        try:
            async for raw in pages(self._call, method, "messages", channel=channel, **bounds):
                if posted := parse_message(raw, channel):
                    yield posted
        except Declined as error:
            if error.code not in _OUT_OF_REACH:
                raise Unavailable(str(error)) from None  # the checkpoint must not pass it
            log.info("the sweep skipped a conversation", channel=channel, cause=error.code)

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
