"""Marks a request in its chat as waiting or being worked on, if its answer is not there first."""

from typing import NoReturn

import structlog

from connector.ledger import due, requests
from connector.ledger.due import Due
from connector.ledger.threaded import ThreadedLedger
from connector.ledger.transaction import Topic, Tx
from connector.pipeline.address import address_of
from connector.pipeline.faults import as_chat_error, pause_after
from connector.pipeline.handoff import SIGNAL_AFTER
from connector.pipeline.outbox import Outbox
from connector.ports import Reacts, Signal, Throttled
from connector.rules.request import Request, State

log = structlog.get_logger()

_GIVE_WAY = 0.5  # seconds


async def run(ledger: ThreadedLedger, name: str, chat: Reacts, outbox: Outbox) -> NoReturn:
    async def take() -> Due[Request]:
        if wait := outbox.throttled_for():
            return Due([], wait + _GIVE_WAY)
        return await ledger.read(_take, name)

    async def signal(request: Request) -> None:
        working = request.state is State.RUNNING
        try:
            await chat.react(address_of(request), Signal.WORKING if working else Signal.WAITING)
        except Exception as fault:
            error = as_chat_error(fault)
            log.debug("cannot mark a request", request=request.id, error=str(error))
            if isinstance(error, Throttled):
                outbox.heed(error, pause_after(error, 1, longest=60))
                return
        await ledger.write(_done, request)

    with ledger.wakeup(Topic.SIGNALS) as wakeup:
        while True:
            work = await take()
            if work.items:
                await signal(*work.items)
            elif work.wait:
                await ledger.clock.sleep(work.wait)
            else:
                await wakeup.wait()
                # None is due sooner, and looking now would get in the way of a quick answer.
                await ledger.clock.sleep(SIGNAL_AFTER.total_seconds())


def _take(tx: Tx, chat: str) -> Due[Request]:
    signals = due.signals.take(tx, (), 1, chat=chat)
    if signals.items and due.replies.take(tx, (), 1, chat=chat).items:
        return Due([], _GIVE_WAY)
    return signals


def _done(tx: Tx, request: Request) -> None:
    current = requests.get(tx, request.id)
    if current and (current.state, current.signal_at) == (request.state, request.signal_at):
        requests.update(tx, current, signal_at=None)
