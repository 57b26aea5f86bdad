"""From the ledger into the chat: each post once, and a thread's posts in order."""

import asyncio
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import NoReturn

import structlog

from connector.ledger import briefs, due, posts, requests
from connector.ledger.due import Due
from connector.ledger.threaded import ThreadedLedger
from connector.ledger.transaction import Topic, Tx
from connector.pipeline import endings
from connector.pipeline.address import address_of
from connector.pipeline.faults import as_chat_error, pause_after
from connector.pipeline.pump import pump
from connector.ports import Chat, ChatError, Edits, File, Post, Refused, Sent, Throttled
from connector.rules import admission, wording
from connector.rules.post import PROGRESS, SETTLING, Kind, Outgoing
from connector.rules.request import Closing, Reason, Request, State
from connector.rules.secrets import Secrets

log = structlog.get_logger()

_AT_ONCE = 8


@dataclass(frozen=True, slots=True)
class Parcel:
    """A post, with all that sending it needs."""

    post: Outgoing
    request: Request
    claimed: frozenset[str]
    forbidden: Closing | None  # its asker has left the allowlist since it was written
    file: File | None = None

    @property
    def id(self) -> int:
        return self.post.id

    def part(self, index: int, text: str) -> Post:
        return Post(
            to=address_of(self.request),
            key=f"{self.post.key}-{index}",
            text=text,
            created_at=self.post.created_at,
            notify=self.post.notify and index == 0,
            expects_reply=self.post.kind is Kind.QUESTION,
            file=self.file,
            claimed=self.claimed,
        )


class Outbox:
    def __init__(self, ledger: ThreadedLedger, name: str, chat: Chat, secrets: Secrets) -> None:
        self._ledger = ledger
        self._clock = ledger.clock
        self._name = name
        self._chat = chat
        self._secrets = secrets
        self._throttled_until = 0.0
        self._next_progress = 0.0

    async def run(self) -> NoReturn:
        with self._ledger.wakeup(Topic.OUTBOX) as wakeup:
            await pump(wakeup, self._next, self._deliver, at_once=_AT_ONCE)

    def throttled_for(self) -> float:
        return max(0.0, self._throttled_until - self._clock.monotonic())

    def heed(self, error: ChatError, pause: float) -> None:
        """A rate limit holds up all that goes to this chat, not only what met it."""
        if isinstance(error, Throttled):
            self._throttled_until = self._clock.monotonic() + pause

    async def _next(self, busy: frozenset[int], room: int) -> Due[Parcel]:
        if wait := self.throttled_for():
            return Due([], wait)
        progress_in = max(0.0, self._next_progress - self._clock.monotonic())
        return await self._ledger.peek(_take, self._name, busy, room, progress_in)

    async def _deliver(self, parcel: Parcel) -> None:
        post = parcel.post
        if post.kind is Kind.FILE:  # too large to have come with the work list
            parcel = replace(parcel, file=await self._ledger.read(briefs.upload, post))
        if post.kind in PROGRESS and isinstance(self._chat, Edits):
            self._next_progress = self._clock.monotonic() + self._chat.edit_interval
        try:
            parts = await self._parts(post)
            for index in range(post.delivered, len(parts)):
                sent = await self._put(parcel, parcel.part(index, parts[index]), index)
                if sent is None:
                    await self._ledger.write(_withhold, parcel)
                    return
                await self._ledger.write(_record, post, index, len(parts), sent)
        except Exception as fault:
            error = as_chat_error(fault)
            pause = pause_after(error, post.tries + 1, longest=60)
            if not self.throttled_for():  # one line for each pause, however many met it
                log.warning("cannot post", request=post.request_id, error=str(error))
            self.heed(error, pause)
            await self._ledger.write(_failed, parcel, error, timedelta(seconds=pause))

    async def _parts(self, post: Outgoing) -> list[str]:
        if post.parts or post.kind is Kind.FILE:
            return post.parts or [post.text]
        parts = await asyncio.to_thread(lambda: self._chat.split(self._secrets.blank(post.text)))
        if post.kind in PROGRESS:
            return parts[-1:]
        if len(parts) > 1:  # fixed now, so that a later release cannot cut the rest differently
            await self._ledger.write(posts.update, post, parts=parts)
        return parts or [wording.EMPTY_ANSWER]

    async def _put(self, parcel: Parcel, part: Post, index: int) -> Sent | None:
        """Have the chat show this part, once. None if it is not to be sent after all."""
        post, chat = parcel.post, self._chat
        in_doubt = post.unsure and index == post.delivered
        revised = post.revision > 0 and index == 0  # the chat may hold it with earlier words
        known = Sent(post.messages[0]) if revised and post.messages else None
        if known is None and in_doubt:
            known = await chat.find(part)
        if known and not revised:
            return known
        if (index == 0 and parcel.forbidden) or (known is None and post.kind is Kind.STUB):
            return None
        await self._ledger.confirm_lead()
        sent = known or await chat.send(part)
        # Even a send can be matched, by its key, to those earlier words.
        if revised and (known or in_doubt) and isinstance(chat, Edits):
            await chat.edit(part, sent.message_id)
        return sent


def _take(tx: Tx, chat: str, busy: frozenset[int], room: int, progress_in: float) -> Due[Parcel]:
    """Progress goes only while nothing else does, so answers get a rate limit's allowance."""
    work = due.replies.take(tx, busy, room, chat=chat)
    if not work.items and not busy:
        progress = due.progress.take(tx, busy, 1, chat=chat)
        if progress.items and progress_in:
            progress = Due([], progress_in)
        work = Due(progress.items, min(filter(None, (work.wait, progress.wait)), default=None))
    return Due([_pack(tx, post) for post in work.items], work.wait)


def _pack(tx: Tx, post: Outgoing) -> Parcel:
    request = requests.get(tx, post.request_id)
    assert request is not None
    return Parcel(
        post,
        request,
        claimed=posts.claimed_messages(tx, post.thread_id) if post.unsure else frozenset(),
        forbidden=admission.refusal(request, tx.policy)
        if post.kind in (Kind.ANSWER, Kind.FILE)
        else None,
    )


def _record(tx: Tx, sending: Outgoing, index: int, parts: int, sent: Sent) -> None:
    post = posts.get(tx, sending.id)
    messages = [*(post.messages or ())[:index], sent.message_id]
    facts = {"messages": messages, "made_at": sent.made_at or tx.now, "unsure": False, "tries": 0}
    if post.revision != sending.revision:  # it got new words meanwhile, and is due again
        posts.update(tx, post, **facts)
    elif index + 1 < parts:
        posts.update(tx, post, **facts, delivered=index + 1)
    else:
        posts.settle(tx, post, **facts, delivered=parts, error=None)
        if post.kind is Kind.FILE:
            briefs.forget_upload(tx, post)


def _withhold(tx: Tx, parcel: Parcel) -> None:
    post = posts.get(tx, parcel.id)
    if parcel.forbidden and post.kind is Kind.ANSWER:
        post = posts.update(tx, post, rank=None, parts=None)
        posts.revise(tx, post, Kind.STUB, wording.DRAFT_SUPERSEDED)
        _close_answered(tx, post, parcel.forbidden)
    else:
        posts.settle(tx, post)
        briefs.forget_upload(tx, post)


def _failed(tx: Tx, parcel: Parcel, error: ChatError, pause: timedelta) -> None:
    post = posts.get(tx, parcel.id)
    if not isinstance(error, Refused):
        unsure = post.unsure or not isinstance(error, Throttled)
        pause = pause if isinstance(error, Throttled) else max(pause, SETTLING)
        posts.update(
            tx, post, unsure=unsure, tries=post.tries + 1, error=str(error), due_at=tx.now + pause
        )
    elif post.revision != parcel.post.revision:
        return  # what was refused is not what it says now
    elif post.messages and not post.delivered and post.kind not in PROGRESS:
        # The draft cannot be edited any more, so its last words go out as a new message.
        posts.update(tx, post, key=f"{post.key}x", messages=None, revision=0, unsure=False)
    else:
        posts.settle(tx, post, error=str(error))
        if post.kind is Kind.ANSWER:
            _close_answered(tx, post, Closing(Reason.UNDELIVERABLE, str(error)))
        elif post.kind is Kind.FILE:
            briefs.forget_upload(tx, post)
            refused = f"The chat refused the file {wording.code(post.text)}."
            posts.add(tx, parcel.request, Kind.REMARK, refused)


def _close_answered(tx: Tx, post: Outgoing, closing: Closing) -> None:
    request = requests.get(tx, post.request_id)
    if request and request.state is State.ANSWERED:
        endings.close(tx, request, closing)
