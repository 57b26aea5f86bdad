"""Marks a request in its chat as waiting or being worked on, if its answer is not there first."""

from typing import NoReturn

import structlog

from connector.ledger import worklists
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.tables import requests
from connector.ledger.worklists import Batch
from connector.pipeline.faults import as_chat_error, pause_after
from connector.pipeline.outbox.sender import Outbox
from connector.pipeline.turns.queue import REACT_AFTER
from connector.ports import Reacts, Signal, Throttled
from connector.rules.request import Request, State

log = structlog.get_logger()

_GIVE_WAY = 0.5  # seconds


async def run(ledger: AsyncLedger, name: str, chat: Reacts, outbox: Outbox) -> NoReturn:
    async def next_batch() -> Batch[Request]:
        if wait := outbox.throttled_for():
            return Batch([], wait + _GIVE_WAY)
        return await ledger.read(_next_batch, name)

    async def react(request: Request) -> None:
        working = request.state is State.RUNNING or request.steered_into is not None
        try:
            await chat.react(request.address, Signal.WORKING if working else Signal.WAITING)
        except Exception as fault:
            error = as_chat_error(fault)
            log.debug("cannot mark a request", request=request.id, error=str(error))
            if isinstance(error, Throttled):
                outbox.heed(error, pause_after(error, 1, longest=60))
                return
        await ledger.write(_done, request)

    with ledger.wakeup(Topic.REACTIONS) as wakeup:
        while True:
            work = await next_batch()
            if work.items:
                await react(*work.items)
            elif work.wait:
                await ledger.clock.sleep(work.wait)
            else:
                await wakeup.wait()
                # No reaction is due sooner than this, and most requests are answered by then.
                await ledger.clock.sleep(REACT_AFTER.total_seconds())


def _next_batch(tx: Tx, chat: str) -> Batch[Request]:
    """The next request to mark, unless a post is waiting: posts go first."""
    due = worklists.reactions.next(tx, (), 1, chat)
    if due.items and worklists.replies.next(tx, (), 1, chat).items:
        return Batch([], _GIVE_WAY)
    return due


def _done(tx: Tx, request: Request) -> None:
    if requests.get(tx, request.id).state is request.state:  # else it needs the next mark too
        requests.update(tx, request.id, react_at=None)
