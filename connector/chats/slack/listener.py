"""Joins the two lanes. The socket is quick but loses events, so only a sweep moves the checkpoint.

The checkpoint holds two of Slack's timestamps: `since`, when we first ran, before which nothing
is ours to answer, and `swept`, when the last sweep began. `behind` holds an earlier `swept` for
each channel that this sweep could not read, and `named` the id of each configured channel.
"""

import asyncio
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import structlog

from connector.chats.slack.api import Api
from connector.chats.slack.incoming import is_ours, people_in, to_edit, to_message
from connector.chats.slack.live import Live
from connector.chats.slack.payloads import Malformed, Posted, parse_event
from connector.chats.slack.people import People
from connector.chats.slack.settings import SlackSettings
from connector.chats.slack.sweep import Changes, Sweeper
from connector.chats.slack.timestamps import from_ts, to_ts
from connector.ports import (
    HEARTBEAT,
    Clock,
    Edit,
    Feed,
    FeedEvent,
    Message,
    Opaque,
    Reaction,
    Withdrawal,
    first_of,
)

log = structlog.get_logger()

OVERLAP = timedelta(seconds=60)  # a message can reach history a little after its timestamp
SECOND_TRY = 15.0  # seconds until the next sweep, when a channel has just begun to fail
NAME_TIMEOUT = 0.25  # seconds, and only the first time that we see a person


class Listener:
    """Runs the socket and the sweeps, for one call of `listen`."""

    _since: datetime
    _swept: datetime
    _newest: datetime  # of the messages that either lane has brought

    def __init__(
        self, settings: SlackSettings, api: Api, people: People, clock: Clock, feed: Feed
    ) -> None:
        self._api = api
        self._people = people
        self._clock = clock
        self._feed = feed
        self._interval = settings.sweep
        self._sweep_due = asyncio.Event()
        self._sweeper = Sweeper(api, clock, feed, settings)
        self._behind: dict[str, datetime] = {}
        self._next_sweep_in = self._interval.total_seconds()
        self._live = Live(api, clock, self._store_pushed, self._sweep_due.set)

    async def run(self) -> None:
        if checkpoint := self._feed.checkpoint:
            self._since, self._swept = from_ts(checkpoint["since"]), from_ts(checkpoint["swept"])
            self._behind = {c: from_ts(ts) for c, ts in checkpoint.get("behind", {}).items()}
            self._sweeper.named = checkpoint.get("named", {})
            await self._api.identity()
        else:
            self._since = self._swept = await self._sweeper.present()
            await self._feed.deliver([], self._checkpoint(), more=True)
        self._newest = self._since
        try:
            async with asyncio.TaskGroup() as lanes:
                lanes.create_task(self._live.run())
                lanes.create_task(self._keep_sweeping())
        except ExceptionGroup as failures:
            failure = first_of(failures)
            raise failure from failure.__cause__

    async def _keep_sweeping(self) -> None:
        watched = None  # the socket that was open when the sweep before this one began
        while True:
            # The first wait ends as soon as the socket has opened, or has failed to.
            await self._wait()
            connection, refusal = self._live.connection, self._live.refusal
            found_unheard = await self._sweep()
            if refusal:
                raise refusal  # only now, so that each try still answers what was asked
            if found_unheard and connection and connection is watched:
                log.warning(
                    "a sweep found what Slack's socket did not bring, so the socket is replaced;"
                    " if this repeats, check the app's Event Subscriptions"
                )
                connection.spent.set()
            watched = connection

    async def _wait(self) -> None:
        """Wait for one interval, or until the socket asks for a sweep."""
        until = self._clock.monotonic() + self._next_sweep_in
        while not self._sweep_due.is_set() and (left := until - self._clock.monotonic()) > 0:
            self._feed.heartbeat()
            with suppress(TimeoutError):
                async with self._clock.timeout(min(left, HEARTBEAT)):
                    await self._sweep_due.wait()
        self._sweep_due.clear()

    async def _sweep(self) -> bool:
        """Read the history, and return whether it held anything that the socket missed."""
        began = await self._sweeper.time()
        release_waiting = partial(self._release_waiting_threads, began, set())
        await release_waiting()
        await self._read_questions(began)
        remembered = await self._sweeper.remembered(min([self._swept, *self._behind.values()]))
        newest, behind = self._since, {}
        for channel in await self._sweeper.channels():
            floor = self._floor(channel, began)
            changes = await self._sweeper.read_channel(
                channel, floor, began, remembered[channel], release_waiting
            )
            newest = max(newest, await self._store_swept(changes))
            if changes.failure:
                behind[channel] = self._behind.get(channel, self._swept)
                await self._feed.report_channel(channel, changes.failure)
            elif changes.found:
                await self._release_channel(channel)
        for channel in self._behind.keys() - behind.keys():
            await self._feed.report_channel(channel, None)
        soon = SECOND_TRY if behind.keys() - self._behind.keys() else math.inf
        self._next_sweep_in = min(self._interval.total_seconds(), soon)
        found_unheard = newest > self._newest
        self._swept, self._behind, self._newest = began, behind, max(self._newest, newest)
        await self._feed.deliver([], self._checkpoint())
        return found_unheard

    async def _release_waiting_threads(self, now: datetime, failed: set[tuple[str, str]]) -> None:
        """First read the threads whose work waits to hear whether anyone said "stop"."""
        for channel, thread in await self._feed.waiting_threads():
            if (channel, thread) in failed:  # in this sweep
                continue
            floor = self._floor(channel, now)
            changes = await self._sweeper.read_thread(channel, thread, floor, now, whole=True)
            await self._store_swept(changes)
            if changes.failure:
                failed.add((channel, thread))
            else:
                await self._feed.thread_caught_up(channel, thread)

    async def _read_questions(self, now: datetime) -> None:
        """Deliver the reactions to open questions, in case the socket did not."""
        for to, ts in await self._feed.open_questions():
            found = await self._sweeper.read_reactions(to.channel, to.thread or ts, ts, now)
            if found:
                await self._feed.deliver(await self._with_names(found))

    async def _release_channel(self, read: str) -> None:
        for channel, thread in await self._feed.waiting_threads():
            if channel == read:
                await self._feed.thread_caught_up(channel, thread)

    def _floor(self, channel: str, now: datetime) -> datetime:
        return max(self._since, min(self._behind.get(channel, self._swept), now) - OVERLAP)

    async def _store_swept(self, changes: Changes) -> datetime:
        """Deliver the messages, and return the time of the newest."""
        events = await self._to_events(list(changes.found.values()), timeout=5.0)
        if events:
            await self._feed.deliver(events)
        return max((e.made_at for e in events if isinstance(e, Message)), default=self._since)

    async def _store_pushed(self, payloads: list[Any]) -> None:
        parsed = [parse_event(payload) for payload in payloads]
        for event in parsed:
            if isinstance(event, Malformed):
                await self._feed.report_skipped(event.channel, event.ts, event.why)
        posted = [event for event in parsed if isinstance(event, Posted)]
        self._newest = max([self._newest, *(message.changed_at for message in posted)])
        timed: list[Message | Edit | Reaction] = [
            *await self._to_events(posted, NAME_TIMEOUT),
            *await self._with_names([event for event in parsed if isinstance(event, Reaction)]),
        ]
        events: list[FeedEvent] = [*sorted(timed, key=lambda event: event.made_at)]
        events += [event for event in parsed if isinstance(event, Withdrawal)]
        if events:
            await self._feed.deliver(events)

    async def _to_events(self, found: Sequence[Posted], timeout: float) -> list[Message | Edit]:
        bot = await self._api.identity()
        found = [posted for posted in found if posted.spoken and not is_ours(posted, bot)]
        people = (person for posted in found for person in people_in(posted))
        names = await self._people.names((p for p in people if p not in bot.ids), timeout)
        events: list[Message | Edit] = []
        for posted in found:
            try:
                message = to_message(posted, bot, names)
            except Exception as error:  # a fault of ours, which must not stop the other messages
                why = f"it could not be converted ({type(error).__name__})"
                await self._feed.report_skipped(posted.channel, posted.ts, why)
            else:
                events += [message, edit] if (edit := to_edit(posted, message)) else [message]
        # Slack retries events for a day at most, so some may be from before our first run.
        return sorted((e for e in events if e.made_at > self._since), key=lambda e: e.made_at)

    async def _with_names(self, reactions: list[Reaction]) -> list[Reaction]:
        names = await self._people.names((each.sender for each in reactions), NAME_TIMEOUT)
        return [replace(r, sender_name=names.get(r.sender) or r.sender) for r in reactions]

    def _checkpoint(self) -> Opaque:
        return {
            "since": to_ts(self._since),
            "swept": to_ts(self._swept),
            "behind": {channel: to_ts(swept) for channel, swept in self._behind.items()},
            "named": self._sweeper.named,
        }
