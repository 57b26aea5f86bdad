"""Fetches what a turn needs from the chat, so that whoever takes the turn needs no chat token."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NoReturn, TypeVar

import structlog
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, stop_after_attempt

from connector.ledger import worklists
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.tables import briefs, posts, requests, threads
from connector.ledger.worklists import run_worklist
from connector.pipeline.faults import as_chat_error, pause_after
from connector.pipeline.turns import queue
from connector.ports import CarriesFiles, Chat, ChatError, File, TooLarge, Unavailable
from connector.rules import limits, wording
from connector.rules.message import Attachment, Message
from connector.rules.policy import Policy
from connector.rules.post import Kind
from connector.rules.prompt import Brief, Quote
from connector.rules.request import Closing, Phase, Reason, Request

log = structlog.get_logger()

T = TypeVar("T")

_TRIES = 6  # then the turn goes ahead, and is told what it lacks
_LONGEST_QUOTE = 20_000


class Briefing:
    def __init__(self, ledger: AsyncLedger, name: str, chat: Chat) -> None:
        self._ledger = ledger
        self._name = name
        self._chat = chat

    async def run(self) -> NoReturn:
        ledger = self._ledger
        with ledger.wakeup(Topic.BRIEFING) as wakeup:
            await run_worklist(
                wakeup,
                lambda busy, room: ledger.read(worklists.briefings.next, busy, room, self._name),
                self._brief,
                at_once=4,
            )

    async def _brief(self, request: Request) -> None:
        policy = await self._ledger.read(lambda tx: tx.policy)
        history = await self._history(request, policy)
        files, unread = [], []
        for attachment in (Attachment(**stored) for stored in request.attachments or ()):
            try:
                files.append(await self._download(attachment, policy))
            except TooLarge:
                await self._ledger.write(_refuse, request, limits.attachment_too_large(policy))
                return
            except ChatError as error:
                log.warning("cannot read an attachment", request=request.id, error=str(error))
                unread.append(attachment.name)
        await self._ledger.write(_store, request, history, files, unread)

    async def _history(self, request: Request, policy: Policy) -> list[Message] | None:
        if request.opens_thread or not policy.max_context:
            return []
        try:
            return await self._with_retries(
                lambda: self._chat.history(request.address, policy.max_context)
            )
        except ChatError as error:
            log.warning("cannot read the thread", request=request.id, error=str(error))
            return None

    async def _download(self, attachment: Attachment, policy: Policy) -> File:
        chat = self._chat
        if not isinstance(chat, CarriesFiles):
            raise ChatError("this chat has no files")
        content = await self._with_retries(lambda: chat.download(attachment, policy.max_attachment))
        return File(attachment.name, content)

    async def _with_retries(self, call: Callable[[], Awaitable[T]]) -> T:
        async def once() -> T:
            try:
                return await call()
            except Exception as error:
                raise as_chat_error(error) from None

        retrying = AsyncRetrying(
            retry=retry_if_exception_type(Unavailable),
            stop=stop_after_attempt(_TRIES),
            wait=_pause,
            sleep=self._ledger.clock.sleep,
            reraise=True,
        )
        return await retrying(once)


def _pause(state: RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, ChatError)
    return pause_after(error, state.attempt_number, longest=15)


def _store(
    tx: Tx,
    request: Request,
    history: Sequence[Message] | None,
    files: Sequence[File],
    unread: Sequence[str],
) -> None:
    if not _awaits_brief(tx, request):
        return
    if any(not said.ours and said.sender != request.sender for said in history or ()):
        threads.update(tx, threads.id_of(request), speaker=None)
        if request.implied and not request.attempt:
            queue.close(
                tx, request.id, Closing(Reason.WITHDRAWN, "no follow-up: others had spoken")
            )
            return
    gaps = ["The thread's earlier messages could not be read."] if history is None else []
    if unread:
        names = ", ".join(wording.code(name[:100]) for name in unread)
        gaps.append(f"{len(unread)} of the attached files could not be read.")
        if not request.attempt:
            posts.add(tx, request, Kind.REMARK, f"I could not read {names}, and go on without.")
    if request.needs_brief:
        briefs.put(tx, request, Brief([*map(_quote, history or ())], gaps), files)
    queue.make_ready(tx, request.id)


def _refuse(tx: Tx, request: Request, closing: Closing) -> None:
    if _awaits_brief(tx, request):
        queue.close(tx, request.id, closing)


def _awaits_brief(tx: Tx, request: Request) -> bool:
    return requests.get(tx, request.id).phase is Phase.BRIEFING


def _quote(said: Message) -> Quote:
    text = said.text[:_LONGEST_QUOTE] + (" [cut]" if len(said.text) > _LONGEST_QUOTE else "")
    return Quote(
        said.sender, said.sender_name, text, said.made_at, said.ours, said.from_bot, said.editors
    )
