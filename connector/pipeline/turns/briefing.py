"""Fetches what a turn needs from the chat, so that whoever takes the turn needs no chat token."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta
from pathlib import Path
from typing import NoReturn, TypeVar

import structlog

from connector.ledger import worklists
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.tables import briefs, posts, requests, threads
from connector.ledger.tables.chunks import Packed, pack
from connector.ledger.worklists import run_worklist
from connector.pipeline.faults import as_chat_error, pause_after
from connector.pipeline.turns import queue, transfers
from connector.ports import CarriesFiles, Chat, ChatError, File, TooLarge, Unavailable
from connector.rules import limits, wording
from connector.rules.message import Attachment, Message
from connector.rules.policy import Policy
from connector.rules.post import Kind
from connector.rules.prompt import Brief, Quote
from connector.rules.request import Closing, Phase, Reason, Request
from connector.system import disk

log = structlog.get_logger()

T = TypeVar("T")

_TRIES = 6  # then the turn goes ahead, and is told what it lacks
_DEADLINE = 30.0  # seconds for one fetch, and for a file its size at the slowest rate besides
_SLOWEST = 250_000  # bytes a second
_COPIES = 3  # of an attachment on the disk: in the ledger, in its log, and in the request's folder
_LONGEST_QUOTE = 20_000


class _TryLater(Exception):
    def __init__(self, error: Unavailable) -> None:
        self.error = error


class Briefing:
    def __init__(self, ledger: AsyncLedger, name: str, chat: Chat, state_dir: Path) -> None:
        self._ledger = ledger
        self._state_dir = state_dir
        self._name = name
        self._chat = chat

    async def run(self) -> NoReturn:
        ledger = self._ledger
        with ledger.wakeup(Topic.BRIEFING) as wakeup:
            await run_worklist(
                wakeup,
                lambda busy, room: ledger.read(worklists.briefings.next, busy, room, self._name),
                self._brief,
                at_once=8,
            )

    async def _brief(self, request: Request) -> None:
        policy = await self._ledger.write(_begin, request)
        try:
            await self._fetch_all(request, policy)
        except _TryLater as later:
            await self._ledger.write(_put_off, request, later.error)

    async def _fetch_all(self, request: Request, policy: Policy) -> None:
        history = await self._history(request, policy)
        files, unread = [], []
        for attachment in (Attachment(**stored) for stored in request.attachments or ()):
            try:
                files.append(pack(await self._download(request, attachment, policy)))
            except TooLarge:
                await self._ledger.write(_refuse, request, limits.attachment_too_large(policy))
                return
            except ChatError as error:
                log.warning("cannot read an attachment", request=request.id, error=str(error))
                unread.append(attachment.name)
        needed = _COPIES * sum(len(each.file.content) for each in files)
        if needed and not disk.has_room(self._state_dir, needed):
            await self._ledger.write(_refuse, request, limits.no_room())
            return
        await transfers.store_chunks(self._ledger, request, files)
        await self._ledger.write(_store, request, history, files, unread)

    async def _history(self, request: Request, policy: Policy) -> list[Message] | None:
        if request.opens_thread or not policy.max_context:
            return []
        try:
            return await self._fetch(
                request, lambda: self._chat.history(request.address, policy.max_context)
            )
        except ChatError as error:
            log.warning("cannot read the thread", request=request.id, error=str(error))
            return None

    async def _download(self, request: Request, attachment: Attachment, policy: Policy) -> File:
        chat = self._chat
        if not isinstance(chat, CarriesFiles):
            raise ChatError("this chat has no files")
        most = policy.max_attachment
        content = await self._fetch(
            request, lambda: chat.download(attachment, most), size=attachment.size or most
        )
        return File(attachment.name, content)

    async def _fetch(self, request: Request, call: Callable[[], Awaitable[T]], size: int = 0) -> T:
        """Make one call to the chat. It raises a `ChatError` only if it is not to be made again."""
        try:
            async with self._ledger.clock.timeout(_DEADLINE + size / _SLOWEST):
                return await call()
        except Exception as fault:
            error = as_chat_error(fault)
            if isinstance(error, Unavailable) and request.fetches + 1 < _TRIES:
                raise _TryLater(error) from None
            raise error from None


def _begin(tx: Tx, request: Request) -> Policy:
    requests.update(tx, request.id, fetching=True)
    return tx.policy


def _put_off(tx: Tx, request: Request, error: Unavailable) -> None:
    """Put the request back on the work list for later, so that its wait holds no slot."""
    if _end(tx, request):
        fetches = request.fetches + 1
        due_at = tx.now + timedelta(seconds=pause_after(error, fetches, longest=15))
        requests.update(tx, request.id, fetches=fetches, due_at=due_at)


def _store(
    tx: Tx,
    request: Request,
    history: Sequence[Message] | None,
    files: Sequence[Packed],
    unread: Sequence[str],
) -> None:
    if not _end(tx, request):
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
    if _end(tx, request):
        queue.close(tx, request.id, closing)


def _end(tx: Tx, request: Request) -> bool:
    """Record that the fetching is over. Returns whether the request still waits for its brief."""
    tx.notify(Topic.BRIEFING)
    return requests.update(tx, request.id, fetching=False, fetches=0).phase is Phase.BRIEFING


def _quote(said: Message) -> Quote:
    text = said.text[:_LONGEST_QUOTE] + (" [cut]" if len(said.text) > _LONGEST_QUOTE else "")
    return Quote(
        said.sender, said.sender_name, text, said.made_at, said.ours, said.from_bot, said.editors
    )
