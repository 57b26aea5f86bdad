"""For a chat whose feed gives only pointers: read each message, then admit it."""

from datetime import timedelta
from typing import NoReturn

import structlog

from connector.ledger import worklists
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.tables import feeds, requests
from connector.ledger.worklists import run_worklist
from connector.pipeline.faults import CALL_DEADLINE, as_chat_error, pause_after
from connector.pipeline.intake import admission
from connector.pipeline.intake.guard import BadEvent, blaming
from connector.pipeline.turns import queue
from connector.ports import ChatError, LooksUp, Refused
from connector.rules.message import Message
from connector.rules.request import Closing, Reason, Request, State

log = structlog.get_logger()

_FEWEST_TRIES = 20  # about an hour's worth, for one that grew old while we were down


async def run(ledger: AsyncLedger, name: str, chat: LooksUp) -> NoReturn:
    async def look_up(request: Request) -> None:
        try:
            async with ledger.clock.timeout(CALL_DEADLINE):
                message = await chat.look_up(_pointer(request))
            await ledger.write(_found, request, message)
        except BadEvent as error:
            await ledger.write(_failed, request, Refused(str(error)))
        except Exception as error:
            await ledger.write(_failed, request, as_chat_error(error))

    with ledger.wakeup(Topic.LOOK_UPS) as wakeup:
        await run_worklist(
            wakeup,
            lambda busy, room: ledger.read(worklists.look_ups.next, busy, room, name),
            look_up,
            at_once=1,  # which thread a pointer is in is not known yet, and order matters there
        )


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
    tx.notify(Topic.CATCH_UP)
    if requests.get(tx, request.id).state is not State.SEEN:
        return
    if message:
        with blaming(message):
            admission.consider(tx, request.chat, message, pointer=request)
    else:
        requests.discard(tx, request.id)


def _failed(tx: Tx, request: Request, error: ChatError) -> None:
    tx.notify(Topic.CATCH_UP, Topic.LOOK_UPS)
    if requests.get(tx, request.id).state is not State.SEEN:
        return
    too_long = (
        request.look_ups >= _FEWEST_TRIES and tx.now - request.seen_at > tx.policy.resume_window
    )
    if isinstance(error, Refused) or too_long:
        queue.close(tx, request.id, Closing(Reason.UNREADABLE, str(error)))
        feeds.add_skipped(tx, request.chat, request.channel, request.message_id, str(error))
        return
    log.warning("cannot read a message yet", request=request.id, error=str(error))
    pause = timedelta(seconds=pause_after(error, request.look_ups + 1, longest=300))
    tries = request.look_ups + 1
    requests.update(tx, request.id, look_ups=tries, look_up_at=tx.now + pause, detail=str(error))
