"""Sends the outbox's posts: each once, and a thread's in order. `rules.post` picks each step."""

import asyncio
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import NoReturn

import structlog

from connector.ledger import worklists
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.tables import briefs, posts, requests
from connector.ledger.worklists import Batch, run_worklist
from connector.pipeline.faults import as_chat_error, pause_after
from connector.pipeline.turns import queue
from connector.ports import Chat, ChatError, Edits, File, Post, Refused, Sent, Throttled
from connector.rules import gate, wording
from connector.rules.ids import PostId
from connector.rules.post import (
    PROGRESS,
    SETTLING,
    Kind,
    Outgoing,
    Remedy,
    Step,
    after_failure,
    next_step,
)
from connector.rules.request import Closing, Reason, Request, State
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

    @property
    def id(self) -> PostId:
        return self.post.id

    def part(self, index: int, text: str) -> Post:
        return Post(
            to=self.request.address,
            key=f"{self.post.key}-{index}",
            text=text,
            created_at=self.post.created_at,
            notify=self.post.notify and index == 0,
            expects_reply=self.post.kind is Kind.QUESTION,
            file=self.file,
            claimed=self.claimed,
        )


class Outbox:
    """One chat's sender."""

    def __init__(self, ledger: AsyncLedger, name: str, chat: Chat, secrets: Secrets) -> None:
        self._ledger = ledger
        self._clock = ledger.clock
        self._name = name
        self._chat = chat
        self._secrets = secrets
        self._throttled_until = 0.0
        self._next_progress = 0.0

    async def run(self) -> NoReturn:
        with self._ledger.wakeup(Topic.OUTBOX) as wakeup:
            await run_worklist(wakeup, self._next, self._deliver, at_once=_AT_ONCE)

    def throttled_for(self) -> float:
        return max(0.0, self._throttled_until - self._clock.monotonic())

    def heed(self, error: ChatError, pause: float) -> None:
        """If the error is a rate limit, pause all that goes to this chat."""
        if isinstance(error, Throttled):
            self._throttled_until = self._clock.monotonic() + pause

    async def _next(self, busy: frozenset[int], room: int) -> Batch[Delivery]:
        if wait := self.throttled_for():
            return Batch([], wait)
        progress_in = max(0.0, self._next_progress - self._clock.monotonic())
        return await self._ledger.read(_next_batch, self._name, busy, room, progress_in)

    async def _deliver(self, delivery: Delivery) -> None:
        post = delivery.post
        if post.kind is Kind.FILE:  # too large to have come with the work list
            delivery = replace(delivery, file=await self._ledger.read(briefs.upload, post))
        if post.kind in PROGRESS and isinstance(self._chat, Edits):
            self._next_progress = self._clock.monotonic() + self._chat.edit_interval
        try:
            parts = await self._parts(post)
            for index in range(post.delivered, len(parts)):
                sent = await self._show(delivery, index, parts[index])
                if sent is None:
                    await self._ledger.write(_give_up, delivery)
                    return
                await self._ledger.write(record_sent, post, index, len(parts), sent)
        except Exception as fault:
            error = as_chat_error(fault)
            pause = pause_after(error, post.tries + 1, longest=60)
            if not self.throttled_for():  # one line for each pause, however many met it
                log.warning("cannot post", request=post.request_id, error=str(error))
            self.heed(error, pause)
            await self._ledger.write(_record_failure, delivery, error, timedelta(seconds=pause))

    async def _parts(self, post: Outgoing) -> list[str]:
        if post.parts or post.kind is Kind.FILE:
            return post.parts or [post.text]
        parts = await asyncio.to_thread(lambda: self._chat.split(self._secrets.blank(post.text)))
        if post.kind in PROGRESS:
            return parts[-1:]
        if len(parts) > 1:  # stored, so that a later release cannot cut the rest differently
            await self._ledger.write(_store_parts, post.id, parts)
        return parts or [wording.EMPTY_ANSWER]

    async def _show(self, delivery: Delivery, index: int, text: str) -> Sent | None:
        """Have the chat show one part, once. Returns None if it is not to be shown after all."""
        post, part, chat = delivery.post, delivery.part(index, text), self._chat
        sent = Sent(post.messages[0]) if post.messages and index == 0 else None
        step, forbidden = None, delivery.forbidden is not None
        while True:
            step = next_step(post, index, step, in_chat=sent is not None, forbidden=forbidden)
            if step in (Step.SEND, Step.EDIT):
                await self._ledger.confirm_leadership()
            match step:
                case Step.LOOK:
                    sent = await chat.find(part)
                case Step.SEND:
                    sent = await chat.send(part)
                case Step.EDIT if sent and isinstance(chat, Edits):
                    await chat.edit(part, sent.message_id)
                case Step.DONE:
                    return sent
                case Step.GIVE_UP:
                    return None


def _next_batch(
    tx: Tx, chat: str, busy: frozenset[int], room: int, progress_in: float
) -> Batch[Delivery]:
    """The posts to send now. Progress goes only while nothing else does, to spare rate limits."""
    replies = worklists.replies.next(tx, busy, room, chat)
    progress = worklists.progress.next(tx, busy, 1, chat)
    if progress.items and (replies.items or busy):
        progress = Batch([], more=True)
    elif progress.items and progress_in:
        progress = Batch([], progress_in)
    return Batch(
        [_prepare(tx, post) for post in replies.items + progress.items],
        min(filter(None, (replies.wait, progress.wait)), default=None),
        more=replies.more or progress.more,
    )


def _prepare(tx: Tx, post: Outgoing) -> Delivery:
    request = requests.get(tx, post.request_id)
    from_agent = post.kind in (Kind.ANSWER, Kind.FILE)
    return Delivery(
        post,
        request,
        claimed=posts.claimed_messages(tx, post.thread_id) if post.unsure else frozenset(),
        forbidden=gate.untrusted(request, tx.policy) if from_agent else None,
    )


def _store_parts(tx: Tx, post_id: PostId, parts: list[str]) -> None:
    posts.update(tx, posts.get(tx, post_id), parts=parts)


def record_sent(tx: Tx, sending: Outgoing, index: int, parts: int, sent: Sent) -> None:
    post = posts.get(tx, sending.id)
    messages = [*(post.messages or ())[:index], sent.message_id]
    facts = posts.Changes(messages=messages, made_at=sent.made_at or tx.now, unsure=False, tries=0)
    if post.revision != sending.revision:  # it got new words meanwhile, and is due again
        posts.update(tx, post, **facts)
    elif index + 1 < parts:
        posts.update(tx, post, **facts | {"delivered": index + 1})
    else:
        posts.settle(tx, post, **facts | {"delivered": parts, "error": None})
        if post.kind is Kind.FILE:
            briefs.forget_upload(tx, post)


def _give_up(tx: Tx, delivery: Delivery) -> None:
    post = posts.get(tx, delivery.id)
    if delivery.forbidden and post.kind is Kind.ANSWER:  # it may be in the chat as a draft
        post = posts.update(tx, post, rank=None, parts=None)
        posts.revise(tx, post, Kind.STUB, wording.DRAFT_SUPERSEDED)
        _close_answered(tx, post, delivery.forbidden)
    else:
        posts.settle(tx, post)
        briefs.forget_upload(tx, post)


def _record_failure(tx: Tx, delivery: Delivery, error: ChatError, pause: timedelta) -> None:
    post = posts.get(tx, delivery.id)
    match after_failure(post, delivery.post.revision, refused=isinstance(error, Refused)):
        case Remedy.WAIT:
            throttled = isinstance(error, Throttled)  # so it is known that nothing happened
            due_at = tx.now + (pause if throttled else max(pause, SETTLING))
            unsure, tries = post.unsure or not throttled, post.tries + 1
            posts.update(tx, post, unsure=unsure, tries=tries, error=str(error), due_at=due_at)
        case Remedy.TRY_NEW_WORDS:
            tx.notify(Topic.OUTBOX)
        case Remedy.SEND_ANEW:
            posts.update(tx, post, key=f"{post.key}x", messages=None, revision=0, unsure=False)
        case Remedy.GIVE_UP:
            posts.settle(tx, post, error=str(error))
            if post.kind is Kind.ANSWER:
                _close_answered(tx, post, Closing(Reason.UNDELIVERABLE, str(error)))
            elif post.kind is Kind.FILE:
                briefs.forget_upload(tx, post)
                refused = f"The chat refused the file {wording.code(post.text)}."
                posts.add(tx, delivery.request, Kind.REMARK, refused)


def _close_answered(tx: Tx, post: Outgoing, closing: Closing) -> None:
    if requests.get(tx, post.request_id).state is State.ANSWERED:
        queue.close(tx, post.request_id, closing)
