"""The gateway and the sweeps. The gateway can lose events, so only sweeps move the checkpoint."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from typing import Any, NoReturn

import structlog

from connector.chats.discord import snowflakes
from connector.chats.discord.api import Api, Unreachable
from connector.chats.discord.checkpoint import Checkpoint
from connector.chats.discord.checks import NO_INTENT
from connector.chats.discord.directory import Directory
from connector.chats.discord.events import Events
from connector.chats.discord.gateway import Gateway
from connector.chats.discord.payloads import Application, describe
from connector.chats.discord.settings import DiscordSettings
from connector.chats.discord.sign_ins import SignIns
from connector.chats.discord.sweep import Sweep
from connector.ports import (
    HEARTBEAT,
    ChatContext,
    ChatError,
    Feed,
    FeedEvent,
    Message,
    SignInRefused,
    first_of,
)

log = structlog.get_logger()

POLL = 15.0  # seconds between sweeps while the gateway is away, or a channel has failed


class Listener:
    """Runs the gateway and the sweeps, for one call of `listen`."""

    _checkpoint: Checkpoint

    def __init__(
        self, settings: DiscordSettings, context: ChatContext, api: Api, feed: Feed
    ) -> None:
        self._settings = settings
        self._notes = context.notes
        self._clock = context.clock
        self._api = api
        self._feed = feed
        self._directory = Directory(api)
        self._events = Events(api, self._directory)
        self._sweep_due = asyncio.Event()
        self._gateway = Gateway(settings, api, SignIns(self._notes), self._clock, self._on_gap)
        # While there is a gap, the threads that have been read past it. Otherwise None.
        self._read_early: set[tuple[str, str]] | None = set()

    async def run(self) -> None:
        # Without the intent, messages look empty. Reading them so would lose them for good.
        if not (await self._api.get(Application, "/applications/@me")).reads_content:
            raise SignInRefused(NO_INTENT)
        if stored := self._feed.checkpoint:
            self._checkpoint = Checkpoint.load(stored)
        else:
            present = await self._present()
            self._checkpoint = Checkpoint(since=present, swept=present)
            await self._feed.deliver([], self._checkpoint.dump(), more=True)
        try:
            async with asyncio.TaskGroup() as lanes:
                lanes.create_task(self._gateway.run())
                lanes.create_task(self._keep_storing())
                lanes.create_task(self._keep_sweeping())
        except ExceptionGroup as failures:
            failure = first_of(failures)
            raise failure from failure.__cause__

    async def _present(self) -> int:
        """Find the id that separates old messages from new, for a first run.

        Discord tells its time only to the second, so the newest message settles the rest.
        """
        now = self._api.now()
        ids, limit = [snowflakes.at(now)], snowflakes.at(now + timedelta(seconds=1))
        for guild in await self._directory.guilds():
            with suppress(ChatError):  # the first sweep reports it
                channels = [access.channel for access in await self._directory.channels(guild)]
                channels += await self._directory.active_threads(guild)
                ids += [channel.last_message_id or 0 for channel in channels]
        return max(each for each in ids if each < limit)

    def _on_gap(self) -> None:
        self._read_early = set()
        self._sweep_due.set()

    def _new_sweep(self) -> Sweep:
        names = self._settings.channels
        return Sweep(self._api, self._directory, self._notes, self._feed, names, self._checkpoint)

    async def _keep_sweeping(self) -> NoReturn:
        interval, pause = self._settings.sweep.total_seconds(), POLL
        while True:
            await self._wait(min(pause, interval))  # at first, only until the gateway has answered
            complete = await self._sweep()
            pause = interval if complete and self._gateway.since else POLL

    async def _wait(self, seconds: float) -> None:
        until = self._clock.monotonic() + seconds
        while not self._sweep_due.is_set() and (left := until - self._clock.monotonic()) > 0:
            self._feed.heartbeat()
            with suppress(TimeoutError):
                async with self._clock.timeout(min(left, HEARTBEAT)):
                    await self._sweep_due.wait()
        self._sweep_due.clear()

    async def _sweep(self) -> bool:
        """Read the history, and return whether all went well."""
        await self._directory.me(fresh=True)  # which also tells the time
        sweep, session, last = self._new_sweep(), self._gateway.since, self._checkpoint.swept
        for channel, thread in await self._feed.waiting_threads():
            await self._read_ahead(channel, thread)
        reached = await sweep.run()
        await self._feed.deliver(await self._reactions(), reached.dump())
        self._checkpoint = reached
        if not self._sweep_due.is_set():
            self._read_early = None
        if session and session == self._gateway.since:
            self._check_gateway(sweep, max(session, last))
        return not sweep.incomplete

    def _check_gateway(self, sweep: Sweep, after: int) -> None:
        """Replace a session that has stayed open but brings no messages."""
        surely_after = snowflakes.at(snowflakes.time_of(after) + timedelta(seconds=2))
        was_due = any(surely_after < each < sweep.began for each in sweep.found)
        if was_due and self._gateway.newest < after:
            self._gateway.replace()

    async def _reactions(self) -> list[FeedEvent]:
        found: list[FeedEvent] = []
        for to, message_id in await self._feed.open_questions():
            try:
                found += [each async for each in self._events.reactions_on(to, message_id)]
            except Unreachable:
                raise
            except ChatError as error:
                log.warning("cannot read a question's reactions", id=message_id, why=str(error))
        return found

    async def _read_ahead(self, channel: str, thread: str) -> None:
        if (done := self._read_early) is not None and (channel, thread) not in done:
            await self._new_sweep().thread(channel, thread)
            done.add((channel, thread))
            if self._read_early is None:  # the sweep ended first, and the feed waits for an end
                self._sweep_due.set()

    async def _keep_storing(self) -> NoReturn:
        while True:
            found = await self._read_pushed(*await self._gateway.events.get())
            for event in found:
                # What was said in its thread during the gap must be taken in first.
                if isinstance(event, Message) and not event.opens_thread:
                    await self._read_ahead(event.channel, event.thread)
            if found:
                await self._feed.deliver(found)

    async def _read_pushed(self, name: str, data: Any) -> list[FeedEvent]:
        try:
            return await self._events.of_pushed(name, data, self._checkpoint.floor())
        except Exception as error:
            why = describe(error)
            if isinstance(error, ChatError):
                why = str(error)
                self._on_gap()
            ids = data if isinstance(data, dict) else {}
            channel, message = ids.get("channel_id"), ids.get("message_id") or ids.get("id")
            await self._feed.report_skipped(f"{channel!s:.20}", f"{message!s:.20}", why)
            return []
