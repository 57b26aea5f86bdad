"""Fetches what a turn needs from the chat, so that whoever takes the turn needs no chat token."""

import contextlib
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from functools import partial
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
from connector.pipeline.intake import hearing
from connector.pipeline.turns import queue, transfers
from connector.ports import (
    CarriesFiles,
    Chat,
    ChatError,
    File,
    ReadsChannel,
    ReadsReplies,
    TooLarge,
    Unavailable,
)
from connector.rules import context, limits, wording
from connector.rules.context import Surroundings, fingerprint
from connector.rules.message import Attachment
from connector.rules.policy import Policy
from connector.rules.post import Kind
from connector.rules.prompt import Brief
from connector.rules.request import Closing, Phase, Reason, Request
from connector.rules.thread import Thread
from connector.system import disk

log = structlog.get_logger()

T = TypeVar("T")

_TRIES = 6  # then the turn goes ahead, and is told what it lacks
_DEADLINE = 30.0  # seconds for one fetch, and for a file its size at the slowest rate besides
_SLOWEST = 250_000  # bytes a second
_COPIES = 3  # of an attachment on the disk: in the ledger, in its log, and in the request's folder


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
        around = await self._context(request, policy)
        files: dict[str, Packed] = {}  # by fingerprint
        unread = []
        for attachment in (Attachment(**stored) for stored in request.attachments or ()):
            try:
                files[fingerprint(attachment)] = await self._download(request, attachment, policy)
            except TooLarge:
                await self._ledger.write(_refuse, request, limits.attachment_too_large(policy))
                return
            except ChatError as error:
                log.warning("cannot read an attachment", request=request.id, error=str(error))
                unread.append(attachment.name)
        if not self._has_room(files.values()):
            await self._ledger.write(_refuse, request, limits.no_room())
            return
        files |= await self._earlier_files(request, policy, around, own=files)
        await transfers.store_chunks(self._ledger, request, [*files.values()])
        await self._ledger.write(_store, request, around, files, unread)

    async def _context(self, request: Request, policy: Policy) -> Surroundings:
        chat, address, gaps = self._chat, request.address, []

        async def read(what: str, call: Callable[[], Awaitable[T]]) -> T | None:
            try:
                return await self._fetch(request, call)
            except ChatError as error:
                log.warning(f"cannot read {what}", request=request.id, error=str(error))
                gaps.append(f"{what.capitalize()} could not be read.")
                return None

        thread = channel = target = None
        if not request.opens_thread and policy.max_context:
            history = partial(chat.history, address, policy.max_context)
            thread = await read("the thread's earlier messages", history)
        if request.quotes_channel and isinstance(chat, ReadsChannel):
            latest = partial(chat.channel_history, address, policy.channel_context)
            channel = await read("the channel's last messages", latest)
        if request.reply_to:
            known = {said.message_id: said for said in (*(channel or ()), *(thread or ()))}
            target = known.get(request.reply_to)
            if target is None and isinstance(chat, ReadsReplies):
                fetch = partial(chat.replied_to, address, request.reply_to)
                target = await read("the message that this replies to", fetch)
        return Surroundings(thread or (), channel or (), target, gaps)

    async def _earlier_files(
        self, request: Request, policy: Policy, around: Surroundings, own: Mapping[str, Packed]
    ) -> dict[str, Packed]:
        """Fetch what the thread posted before. A file that cannot be had is only named."""
        files: dict[str, Packed] = {}
        if any(said and said.attachments for said in (*around.thread, around.replied_to)):
            thread, known = await self._ledger.read(_handed_over, request)
            wanted = context.earlier_files(around, thread, policy, {*known, *own})
            for file in wanted[: max(0, policy.max_files - len(own))]:
                with contextlib.suppress(ChatError):
                    files[fingerprint(file)] = await self._download(request, file, policy)
        return files if self._has_room([*own.values(), *files.values()]) else {}

    def _has_room(self, files: Iterable[Packed]) -> bool:
        needed = _COPIES * sum(len(each.file.content) for each in files)
        return not needed or disk.has_room(self._state_dir, needed)

    async def _download(self, request: Request, attachment: Attachment, policy: Policy) -> Packed:
        chat = self._chat
        if not isinstance(chat, CarriesFiles):
            raise ChatError("this chat has no files")
        most = policy.max_attachment
        content = await self._fetch(
            request, lambda: chat.download(attachment, most), size=attachment.size or most
        )
        return pack(File(attachment.name, content))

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


def _handed_over(tx: Tx, request: Request) -> tuple[Thread, set[str]]:
    """The request's thread, and the fingerprints of the files that its earlier turns were given."""
    thread = threads.as_seen_by(tx, request)
    earlier = requests.with_files_before(tx, request, thread)
    return thread, {key for each in earlier for key in each.handed_over or ()}


def _store(
    tx: Tx,
    request: Request,
    around: Surroundings,
    files: Mapping[str, Packed],
    unread: Sequence[str],
) -> None:
    if not _end(tx, request):
        return
    if any(not said.ours and said.sender != request.sender for said in around.thread):
        thread = threads.update(tx, threads.id_of(request), speaker=None)
        if request.implied and not request.attempt:
            queue.close(
                tx, request.id, Closing(Reason.WITHDRAWN, "no follow-up: others had spoken")
            )
            hearing.explain_passing_over(tx, thread, request.sender)
            return
    gaps = [*around.gaps]
    if unread:
        names = ", ".join(wording.code(name[:100]) for name in unread)
        gaps.append(f"{len(unread)} of the attached files could not be read.")
        if not request.attempt:
            posts.add(tx, request, Kind.REMARK, f"I could not read {names}, and go on without.")
    if request.needs_brief:
        quotes = context.quotes(around, {*files, *_handed_over(tx, request)[1]})
        briefs.put(tx, request, Brief(quotes, gaps), [*files.values()])
    if files:
        requests.update(tx, request.id, handed_over=[*files])
    queue.make_ready(tx, request.id)


def _refuse(tx: Tx, request: Request, closing: Closing) -> None:
    if _end(tx, request):
        queue.close(tx, request.id, closing)


def _end(tx: Tx, request: Request) -> bool:
    """Record that the fetching is over. Returns whether the request still waits for its brief."""
    tx.notify(Topic.BRIEFING)
    return requests.update(tx, request.id, fetching=False, fetches=0).phase is Phase.BRIEFING
