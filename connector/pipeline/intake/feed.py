"""From a chat's feed into the ledger."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from datetime import datetime
from typing import NoReturn

import structlog
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.tables import feeds, questions, requests, threads
from connector.pipeline.conversation import answers
from connector.pipeline.faults import as_chat_error, pause_after
from connector.pipeline.intake import admission, catch_up, edits
from connector.pipeline.intake.guard import BadEvent, blaming
from connector.pipeline.turns import queue
from connector.ports import Chat, ChatError, SignInRefused, Unavailable
from connector.rules.ids import person_id
from connector.rules.message import Address, Edit, FeedEvent, Message, Opaque, Reaction, Withdrawal
from connector.rules.request import SCHEDULE, UNFINISHED, Closing, Reason
from connector.rules.units import iso

log = structlog.get_logger()

# Awaited with a chat and some of its channels, before their events are stored.
BeforeIntake = Callable[[str, Collection[str]], Awaitable[None]]

_BATCH = 50  # events in a commit: more would read a flood sooner, but hold up the other stages
_LONG = 100  # events in a delivery, beyond which its progress is logged
_CHAT_FAULT = retry_if_exception_type(ChatError)
_STALLED_AFTER = 180.0  # seconds; a healthy feed sends a heartbeat at least once a minute


def record(
    tx: Tx,
    chat: str,
    events: Sequence[FeedEvent],
    checkpoint: Opaque | None = None,
    behind: Callable[[Message], bool] = lambda message: False,
) -> None:
    """Store new mentions, admit and queue them, and move the checkpoint, all in one commit."""
    for event in events:
        with blaming(event):
            if isinstance(event, Withdrawal):
                _withdraw(tx, chat, event)
            elif isinstance(event, Edit):
                edits.apply(tx, chat, event)
            elif isinstance(event, Reaction):
                answers.take_reaction(tx, chat, event)
            elif not requests.by_message(tx, chat, event.channel, event.message_id):
                _take_in(tx, chat, event, behind(event))
    if checkpoint is not None:
        feeds.update(tx, chat, checkpoint=dict(checkpoint), polled_at=tx.now, error=None)


def _take_in(tx: Tx, chat: str, message: Message, behind: bool) -> None:
    if behind:
        tx.notify(Topic.CATCH_UP)
    if message.pointer:
        from_stranger = not tx.policy.allows(chat, message.channel, message.sender)
        requests.add(tx, chat, message, from_stranger=from_stranger, behind=behind)
        tx.notify(Topic.LOOK_UPS)
    else:
        admission.consider(tx, chat, message, behind=behind)


def _withdraw(tx: Tx, chat: str, withdrawal: Withdrawal) -> None:
    named = (tx, chat, withdrawal.channel, withdrawal.message_id)
    request = requests.by_message(*named) or requests.by_subject(*named)
    if request and request.state in UNFINISHED:
        queue.close(tx, request.id, Closing(Reason.WITHDRAWN, "its message was deleted"))


class ChatFeed:
    """Keeps one chat listening, and is the `Feed` that it delivers to."""

    def __init__(
        self, ledger: AsyncLedger, name: str, chat: Chat, before_intake: BeforeIntake | None = None
    ) -> None:
        self.name = name
        self.chat = chat
        self.checkpoint: Opaque | None = None
        self.has_checkpoint = asyncio.Event()
        self.caught_up = asyncio.Event()
        self.turned_away = asyncio.Event()  # refused, and never let in during this run
        self.error: ChatError | None = None
        self._ledger = ledger
        self._clock = ledger.clock
        self._before_intake = before_intake
        self._failures = 0
        self._slept = asyncio.Event()
        self._at_present = asyncio.Event()  # nothing is known to be unread
        self._started_at = self._clock.now()
        self._channel_errors: dict[str, str | None] = {}
        self.heartbeat()

    async def run(self) -> NoReturn:
        self._moved_to((await self._ledger.read(feeds.get, self.name)).checkpoint)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._release_when_caught_up())
            while True:
                retrying = AsyncRetrying(
                    retry=_CHAT_FAULT, wait=self._pause, sleep=self._sleep_between_tries
                )
                listening: asyncio.Task[None] = tasks.create_task(retrying(self._listen))
                await self._slept.wait()
                self._slept.clear()
                listening.cancel()
                await asyncio.wait([listening])

    async def _release_when_caught_up(self) -> NoReturn:
        with self._ledger.wakeup(Topic.CATCH_UP) as wakeup:
            while True:
                await self._at_present.wait()
                await self._ledger.write(catch_up.release, self.name)
                await wakeup.wait()

    def reconnect(self) -> None:
        self._slept.set()

    @property
    def stalled(self) -> bool:
        """Has its heartbeat stopped? One that keeps trying an unreachable chat is not stalled."""
        return self._clock.monotonic() > self._expected_by

    async def _listen(self) -> NoReturn:
        try:
            await self.chat.listen(self)
            raise Unavailable("its feed ended")
        except Exception as error:
            self.error = as_chat_error(error)
            self._failures += 1
            await self._ledger.write(feeds.update, self.name, error=str(self.error))
            if isinstance(self.error, SignInRefused) and not self.caught_up.is_set():
                self.turned_away.set()
            raise self.error from None

    def _pause(self, _: RetryCallState) -> float:
        assert self.error is not None
        pause = pause_after(self.error, self._failures, longest=15)
        report = log.error if isinstance(self.error, SignInRefused) else log.warning
        report("cannot read the chat", chat=self.name, error=str(self.error), retry_in=round(pause))
        return pause

    async def _sleep_between_tries(self, seconds: float) -> None:
        self._expected_by = self._clock.monotonic() + seconds + _STALLED_AFTER
        await self._clock.sleep(seconds)

    def _moved_to(self, checkpoint: Opaque | None) -> None:
        if checkpoint is not None:
            self.checkpoint = checkpoint
            self.has_checkpoint.set()

    async def deliver(
        self,
        events: Sequence[FeedEvent],
        checkpoint: Opaque | None = None,
        *,
        more: bool = False,
    ) -> None:
        if self._before_intake:
            await self._before_intake(self.name, {event.channel for event in events})
        was_at_present, unread_follows = self._at_present.is_set(), more or len(events) > _BATCH
        if unread_follows:
            self._at_present.clear()

        def behind(message: Message) -> bool:
            from_backlog = message.made_at < self._started_at and not self.caught_up.is_set()
            return unread_follows or from_backlog or (message.pointer and len(events) > 1)

        # The checkpoint goes with the last batch. A crash before it only repeats the others.
        for start in range(0, len(events) or 1, _BATCH):
            end = min(start + _BATCH, len(events))
            reached = checkpoint if end == len(events) else None
            await self._record([*events[start:end]], reached, behind)
            self.heartbeat()
            if len(events) > _LONG and (end % _LONG == 0 or end == len(events)):
                log.info("catching up", chat=self.name, read=end, of=len(events))
        if not more and (was_at_present or checkpoint is not None):
            self._at_present.set()
        if checkpoint is None:
            return
        self._moved_to(checkpoint)
        if self.error:
            log.info("reading the chat again", chat=self.name)
        self.error, self._failures = None, 0
        self.turned_away.clear()
        if not more:
            self.caught_up.set()

    async def _record(
        self,
        batch: list[FeedEvent],
        checkpoint: Opaque | None,
        behind: Callable[[Message], bool],
    ) -> None:
        """Commit the batch, without any event that we fail on."""
        while True:
            try:
                return await self._ledger.write(record, self.name, batch, checkpoint, behind)
            except BadEvent as bad:
                event = batch.pop([each is bad.event for each in batch].index(True))
                await self.report_skipped(str(event.channel), str(event.message_id), str(bad))

    def heartbeat(self) -> None:
        self._expected_by = self._clock.monotonic() + _STALLED_AFTER

    turning = heartbeat  # its name in the first release

    async def allows(self, sender: str) -> bool:
        return await self._ledger.read(lambda tx: person_id(self.name, sender) in tx.policy.allowed)

    async def allowed_people(self) -> list[str]:
        allowed, prefix = await self._ledger.read(lambda tx: tx.policy.allowed), f"{self.name}:"
        return sorted(each.removeprefix(prefix) for each in allowed if each.startswith(prefix))

    async def threads(self, since: datetime) -> list[tuple[str, str]]:
        found = await self._ledger.read(threads.asked_since, self.name, since)
        return [(channel, key) for channel, key in found if not key.startswith(SCHEDULE)]

    async def open_questions(self) -> list[tuple[Address, str]]:
        return await self._ledger.read(questions.open_in, self.name)

    async def question_on_its_way(self) -> bool:
        return await self._ledger.read(questions.on_its_way, self.name)

    async def report_gap(self, what: str) -> None:
        log.error("part of the feed is lost", chat=self.name, gap=what)
        await self._ledger.write(feeds.update, self.name, gap=f"{iso(self._clock.now())} {what}")

    async def report_skipped(self, channel: str, message_id: str, why: str) -> None:
        log.warning("skipped an event", chat=self.name, channel=channel, id=message_id, why=why)
        await self._ledger.write(feeds.add_skipped, self.name, channel, message_id, why)

    async def report_channel(self, channel: str, error: str | None) -> None:
        if self._channel_errors.get(channel) == error:
            return
        if error:
            log.warning("cannot read a channel", chat=self.name, channel=channel, error=error)
        await self._ledger.write(feeds.set_channel_error, self.name, channel, error)
        self._channel_errors[channel] = error

    async def waiting_threads(self) -> list[tuple[str, str]]:
        return await self._ledger.read(catch_up.waiting_threads, self.name)

    async def thread_caught_up(self, channel: str, thread: str) -> None:
        await self._ledger.write(catch_up.release, self.name, (channel, thread))
