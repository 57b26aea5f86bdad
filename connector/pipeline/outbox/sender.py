"""Sends the outbox's posts: each once, and a thread's in order. `rules.post` picks each step."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import NoReturn

import structlog

from connector.clock import JumpDetector
from connector.ledger import worklists
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.tables import briefs, posts, requests, threads
from connector.ledger.worklists import Batch, run_worklist
from connector.pipeline.conversation import approvals
from connector.pipeline.faults import CALL_DEADLINE, as_chat_error, pause_after
from connector.pipeline.intake import admission
from connector.pipeline.outbox import failures
from connector.pipeline.outbox.parts import Splitter
from connector.ports import (
    Chat,
    ChatError,
    Choice,
    Edits,
    File,
    Post,
    Refused,
    Sent,
    Throttled,
    Unavailable,
)
from connector.rules import gate
from connector.rules.ids import PostId
from connector.rules.post import (
    Kind,
    Outgoing,
    Step,
    next_step,
)
from connector.rules.request import SCHEDULE, Closing, Request
from connector.rules.secrets import Secrets

log = structlog.get_logger()

_AT_ONCE = 8


@dataclass(frozen=True, slots=True)
class Delivery:
    """A post, with all that sending it needs."""

    post: Outgoing
    request: Request
    claimed: frozenset[str]
    forbidden: Closing | None  # its asker has left the allowlist since it was written
    file: File | None = None
    mentions: tuple[str, ...] = ()
    choices: tuple[Choice, ...] = ()

    @property
    def id(self) -> PostId:
        return self.post.id

    def part(self, index: int, text: str, *, is_last: bool) -> Post:
        return Post(
            to=self.request.address,
            key=f"{self.post.key}-{index}",
            text=text,
            created_at=self.post.created_at,
            notify=self.post.notify and index == 0,
            expects_reply=self.post.kind is Kind.QUESTION,
            file=self.file,
            claimed=self.claimed,
            mentions=self.mentions if index == 0 else (),
            choices=self.choices if is_last else (),
            asked_at=None if self.request.scheduled else self.request.made_at,
        )


class Outbox:
    """One chat's sender."""

    def __init__(self, ledger: AsyncLedger, name: str, chat: Chat, secrets: Secrets) -> None:
        self._ledger = ledger
        self._clock = ledger.clock
        self._jumps = JumpDetector(ledger.clock)
        self._name = name
        self._chat = chat
        self._splitter = Splitter(ledger, chat, secrets)
        self._throttled_until = 0.0
        self._next_progress = 0.0
        self._next_draft = 0.0

    async def run(self) -> NoReturn:
        with self._ledger.wakeup(Topic.OUTBOX) as wakeup:
            await run_worklist(wakeup, self._next, self._deliver, at_once=_AT_ONCE)

    async def deliver_now(self, post: Outgoing) -> None:
        """Make one try at a post, out of its turn. Only for when `run` has ended."""
        await self._deliver(await self._ledger.read(_prepare, post))

    def throttled_for(self) -> float:
        return max(0.0, self._throttled_until - self._clock.monotonic())

    def heed(self, error: ChatError, pause: float) -> None:
        """If the error is a rate limit, pause all that goes to this chat."""
        if isinstance(error, Throttled):
            self._throttled_until = self._clock.monotonic() + pause
            # Progress sits out the next calls that the limit grants: a question may need them.
            self._next_progress = self._throttled_until + 2 * pause

    async def _next(self, busy: frozenset[int], room: int) -> Batch[Delivery]:
        if wait := self.throttled_for():
            return Batch([], wait)
        # A stub is one edit, such as a question's outcome, so it need not keep a draft's pace.
        now, draft_at = self._clock.monotonic(), max(self._next_progress, self._next_draft)
        waits = {Kind.STUB: self._next_progress - now, Kind.DRAFT: draft_at - now}
        return await self._ledger.read(_next_batch, self._name, busy, room, waits)

    async def _deliver(self, delivery: Delivery) -> None:
        post = delivery.post
        if post.kind is Kind.FILE:  # too large to have come with the work list
            delivery = replace(delivery, file=await self._splitter.file(post))
        if post.kind is Kind.DRAFT and isinstance(self._chat, Edits):
            self._next_draft = self._clock.monotonic() + self._chat.edit_interval
        try:
            parts = await self._splitter.parts(post, delivery.request)
            for index in range(post.delivered, len(parts)):
                async with self._clock.timeout(CALL_DEADLINE):
                    sent = await self._show(delivery, index, parts[index], index + 1 == len(parts))
                if sent is None:
                    await self._ledger.write(failures.withhold, post.id, delivery.forbidden)
                    return
                await self._ledger.write(record_sent, post, index, len(parts), sent)
        except Exception as fault:
            error = as_chat_error(fault)
            pause = pause_after(error, post.tries + 1, longest=60)
            if not self.throttled_for():  # one line for each pause, however many met it
                log.warning("cannot post", request=post.request_id, error=str(error))
            self.heed(error, pause)
            if self._jumps.jump():  # or the jump would count as time spent failing
                await self._ledger.write(posts.forget_failing_since, self._name)
            await self._ledger.write(failures.record, post, error, timedelta(seconds=pause))

    async def _show(self, delivery: Delivery, index: int, text: str, is_last: bool) -> Sent | None:
        """Have the chat show one part, once. Returns None if it is not to be shown after all."""
        post, part, chat = delivery.post, delivery.part(index, text, is_last=is_last), self._chat
        sent = Sent(post.messages[0]) if post.messages and index == 0 else None
        step, forbidden = None, delivery.forbidden is not None
        while True:
            last = step
            step = next_step(post, index, last, in_chat=sent is not None, forbidden=forbidden)
            if step in (Step.SEND, Step.EDIT):
                await self._ledger.confirm_leadership()
            match step:
                case Step.LOOK:
                    sent = await self._find(part)
                case Step.SEND:
                    sent = await chat.send(part)
                case Step.EDIT if sent and isinstance(chat, Edits):
                    try:
                        await chat.edit(part, sent.message_id)
                    except Refused:
                        # If it was absent before our send and is there now, it has these words.
                        if last is not Step.SEND or not await self._find(part):
                            raise
                case Step.DONE:
                    return sent
                case Step.GIVE_UP:
                    return None

    async def _find(self, part: Post) -> Sent | None:
        try:
            return await self._chat.find(part)
        except Refused as error:  # it is the search that was refused, and not the post
            raise Unavailable(f"cannot look for the post: {error}") from None


def _next_batch(
    tx: Tx, chat: str, busy: frozenset[int], room: int, waits: Mapping[Kind, float]
) -> Batch[Delivery]:
    """The posts to send now.

    To spare rate limits, progress lets all other posts start first. A draft also lets them end.
    """
    replies = worklists.replies.next(tx, busy, room, chat)
    progress = worklists.progress.next(tx, busy, 1, chat)
    kind = progress.items[0].kind if progress.items else None
    if kind and (replies.items or (busy and kind is Kind.DRAFT)):
        progress = Batch([], more=True)
    elif kind and (wait := waits[kind]) > 0:
        progress = Batch([], min(wait, progress.wait or wait))
    return Batch(
        [_prepare(tx, post) for post in replies.items + progress.items],
        min(filter(None, (replies.wait, progress.wait)), default=None),
        more=replies.more or progress.more,
    )


def _prepare(tx: Tx, post: Outgoing) -> Delivery:
    request = requests.get(tx, post.request_id)
    from_agent = post.kind in (Kind.ANSWER, Kind.FILE)
    mentions, choices = approvals.extras(tx, request) if post.kind is Kind.QUESTION else ((), ())
    return Delivery(
        post,
        request,
        claimed=posts.claimed_messages(tx, post.thread_id) if post.unsure else frozenset(),
        forbidden=gate.untrusted(request, tx.policy) if from_agent else None,
        mentions=mentions,
        choices=choices,
    )


def record_sent(tx: Tx, sending: Outgoing, index: int, parts: int, sent: Sent) -> None:
    post = posts.get(tx, sending.id)
    messages = [*(post.messages or ())[:index], sent.message_id]
    if post.sender.startswith(SCHEDULE):  # a reply under it continues the conversation
        for key in filter(None, (sent.message_id, sent.thread)):
            threads.add_alias(tx, threads.get(tx, post.thread_id), key)
    made_at = sent.made_at or post.made_at or tx.now
    facts = posts.Changes(messages=messages, made_at=made_at, unsure=False, tries=0)
    facts["failing_since"] = None
    if post.revision != sending.revision:  # it got new words meanwhile, and is due again
        posts.update(tx, post, **facts)
    elif index + 1 < parts:
        posts.update(tx, post, **facts | {"delivered": index + 1})
    else:
        posts.settle(tx, post, **facts | {"delivered": parts, "error": None})
        if post.kind is Kind.FILE:
            briefs.forget_upload(tx, post)
        elif post.kind is Kind.QUESTION:
            admission.question_posted(tx, post)
        if post.parked:
            failures.retract_remark(tx, post)
