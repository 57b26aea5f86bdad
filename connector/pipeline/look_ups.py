"""For a chat whose feed gives only pointers: read each message, then admit it."""

from datetime import timedelta
from typing import NoReturn

import structlog

from connector.ledger import due, requests
from connector.ledger.threaded import ThreadedLedger
from connector.ledger.transaction import Topic, Tx
from connector.pipeline import admission, endings, intake
from connector.pipeline.faults import as_chat_error, pause_after
from connector.pipeline.pump import pump
from connector.ports import ChatError, LooksUp, Refused
from connector.rules.message import Message
from connector.rules.request import Closing, Reason, Request, State

log = structlog.get_logger()

_FEWEST_TRIES = 20  # about an hour's worth, for one that grew old while we were down


async def run(ledger: ThreadedLedger, name: str, chat: LooksUp) -> NoReturn:
    async def look_up(request: Request) -> None:
        try:
            message = await chat.look_up(_pointer(request))
        except Exception as error:
            await ledger.write(_failed, request, as_chat_error(error))
        else:
            await ledger.write(_found, request, message)

    with ledger.wakeup(Topic.LOOK_UPS) as wakeup:
        await pump(
            wakeup,
            lambda busy, room: ledger.read(due.look_ups.take, busy, room, chat=name),
            look_up,
            at_once=1,  # which thread a pointer is in is not known yet, and order matters there
        )


def all_tried(tx: Tx, chat: str) -> bool:
    """Has everything that allowed people said been read, or at least tried?"""
    seen = requests.in_state(tx, State.SEEN)
    return not any(r.chat == chat and r.rank == 0 and not r.look_ups for r in seen)


def _pointer(request: Request) -> Message:
    return Message(
        channel=request.channel,
        thread=request.thread,
        message_id=request.message_id,
        sender=request.sender,
        sender_name=request.sender_name,
        text=request.text,
        made_at=request.made_at,
        addressed=not request.implied,
        from_bot=request.from_bot,
        ref=request.ref or {},
        pointer=True,
    )


def _found(tx: Tx, request: Request, message: Message | None) -> None:
    if not _still_seen(tx, request):
        return
    if message and intake.is_wanted(tx, request.chat, message):
        admission.admit(tx, requests.update(tx, request, **requests.content(message)))
    else:
        requests.discard(tx, request)


def _failed(tx: Tx, request: Request, error: ChatError) -> None:
    if not _still_seen(tx, request):
        return
    too_long = (
        request.look_ups >= _FEWEST_TRIES and tx.now - request.seen_at > tx.policy.resume_window
    )
    if isinstance(error, Refused) or too_long:
        endings.close(tx, request, Closing(Reason.UNREADABLE, str(error)))
        return
    log.warning("cannot read a message yet", request=request.id, error=str(error))
    pause = timedelta(seconds=pause_after(error, request.look_ups + 1, longest=300))
    requests.update(
        tx, request, look_ups=request.look_ups + 1, due_at=tx.now + pause, detail=str(error)
    )


def _still_seen(tx: Tx, request: Request) -> bool:
    tx.ring(Topic.BRIEFING)  # which, at a start, waits for `all_tried`
    current = requests.get(tx, request.id)
    return current is not None and current.state is State.SEEN
