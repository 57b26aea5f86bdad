"""Runs every stage that talks to a chat. Turns run apart from these, here or on workers."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import NoReturn

import structlog

from connector.clock import JumpDetector
from connector.errors import UsageError
from connector.ledger import worklists
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.tables import posts, requests
from connector.pipeline.intake import admission, look_ups
from connector.pipeline.intake.feed import BeforeIntake, ChatFeed
from connector.pipeline.outbox import reactions
from connector.pipeline.outbox.sender import Outbox
from connector.pipeline.turns import attached, queue, recovery
from connector.pipeline.turns.briefing import Briefing
from connector.ports import CarriesFiles, Chat, Edits, LooksUp, MailsPosts, Reacts, ReadsChannel
from connector.rules.policy import Policy
from connector.rules.request import Phase
from connector.rules.secrets import Secrets
from connector.rules.units import AT_ONCE, duration

log = structlog.get_logger()

_SIGN_OFF = 2.0  # seconds; what is not edited by then is edited by the next run


def with_abilities(policy: Policy, chats: Mapping[str, Chat]) -> Policy:
    """Add what the chats can do. `policy.follow_ups` names those where the operator wants them."""

    def those_that(ability: type) -> frozenset[str]:
        return frozenset(name for name, chat in chats.items() if isinstance(chat, ability))

    return replace(
        policy,
        edit_interval={n: c.edit_interval for n, c in chats.items() if isinstance(c, Edits)},
        reacts=those_that(Reacts),
        carries_files=those_that(CarriesFiles),
        mails_posts=those_that(MailsPosts),
        reads_channel=those_that(ReadsChannel),
        follow_ups=policy.follow_ups & {name for name, chat in chats.items() if chat.follow_ups},
    )


class Service:
    def __init__(
        self,
        ledger: AsyncLedger,
        chats: Mapping[str, Chat],
        secrets: Secrets,
        state_dir: Path,
        before_intake: BeforeIntake | None = None,
    ) -> None:
        self.feeds = [ChatFeed(ledger, name, chat, before_intake) for name, chat in chats.items()]
        self._ledger = ledger
        self._chats = chats
        self._secrets = secrets
        self._tasks = asyncio.TaskGroup()
        self._serving: dict[str, asyncio.Task[None]] = {}
        self._state_dir = state_dir
        self._jumps = JumpDetector(ledger.clock)

    async def run(self) -> NoReturn:
        async with self._tasks as tasks:
            tasks.create_task(self._hand_off_on_release())
            tasks.create_task(self._until_all_refuse())
            for name in self._chats:
                self._start(name)
            await self._ledger.failure()

    def _start(self, name: str) -> None:
        feed = next(each for each in self.feeds if each.name == name)
        feed.chat = self._chats[name]
        self._serving[name] = self._tasks.create_task(self._serve(feed))

    async def _serve(self, feed: ChatFeed) -> None:
        ledger, name, chat = self._ledger, feed.name, feed.chat
        outbox = Outbox(ledger, name, chat, self._secrets)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(feed.run())
            tasks.create_task(Briefing(ledger, name, chat, self._state_dir).run())
            tasks.create_task(outbox.run())
            if isinstance(chat, LooksUp):
                tasks.create_task(look_ups.run(ledger, name, chat))
            if isinstance(chat, Reacts):
                tasks.create_task(reactions.run(ledger, name, chat, outbox))

    @contextlib.asynccontextmanager
    async def paused(self, name: str) -> AsyncIterator[None]:
        """Stop one chat's stages for the block, in which its adapter may be replaced."""
        self._serving[name].cancel()
        await asyncio.wait([self._serving[name]])
        await self._ledger.write(posts.doubt_unsent, name)
        yield
        self._start(name)

    async def sign_off(self) -> None:
        """After `run`: spend a moment on showing the threads that their turns are paused."""
        edits = await self._ledger.write(recovery.pause)
        with contextlib.suppress(TimeoutError):
            async with self._ledger.clock.timeout(_SIGN_OFF), asyncio.TaskGroup() as tasks:
                for post in edits:
                    if chat := self._chats.get(post.chat):
                        outbox = Outbox(self._ledger, post.chat, chat, self._secrets)
                        tasks.create_task(outbox.deliver_now(post))

    async def ready(self) -> None:
        """Wait until no mention in any chat can be missed any more."""
        for feed in self.feeds:
            await feed.has_checkpoint.wait()

    def stalled_chats(self) -> list[str]:
        return [feed.name for feed in self.feeds if feed.stalled]

    async def upkeep(self) -> None:
        """Notice sleep or a reset clock, and enforce deadlines. Call it every few seconds."""
        ledger, asleep = self._ledger, self._jumps.jump()
        if asleep > timedelta(0):
            log.info("woke from sleep; reconnecting", asleep=duration(asleep))
            await ledger.write(attached.extend, asleep)
            for feed in self.feeds:
                feed.reconnect()
            await ledger.wake_all()
        elif asleep < timedelta(0):
            log.info("the clock was set back", by=duration(-asleep))
            await ledger.write(_follow_the_clock_back, -asleep)
            await ledger.wake_all()
        if await ledger.read(attached.is_overdue):
            await ledger.write(attached.expire)

    async def _hand_off_on_release(self) -> NoReturn:
        """`connector release` leaves this to us, since the cutoff must come from a live run."""
        with self._ledger.wakeup(Topic.HANDOFF) as wakeup:
            while True:
                await self._ledger.write(admission.hand_off_admitted)
                await wakeup.wait()

    async def _until_all_refuse(self) -> NoReturn:
        """End the run if every chat refuses our sign-in. While one lets us in, it goes on."""
        while not all(feed.turned_away.is_set() for feed in self.feeds):
            for feed in self.feeds:
                await feed.turned_away.wait()
        raise UsageError("\n".join(f"chat.{feed.name}: {feed.error}" for feed in self.feeds))


def _follow_the_clock_back(tx: Tx, step: timedelta) -> None:
    """Keep each wait as long as it was, when the clock has been set back by `step`."""
    worklists.bring_forward(tx, step)
    for request in requests.in_phase(tx, Phase.READY):
        if request.due_at and request.due_at != AT_ONCE:
            queue.make_ready(tx, request.id, request.due_at)  # a worker's job has the old time
