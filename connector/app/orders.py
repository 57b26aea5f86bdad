"""Takes the operator's orders from the ledger, and SIGHUP as an order to reload."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Mapping
from typing import NoReturn, Self

import structlog

from connector.errors import UsageError
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Topic
from connector.ledger.tables import orders
from connector.ledger.tables.orders import Order, Verb

log = structlog.get_logger()

# Carries an order out and says what it did, or raises `UsageError` having done nothing.
Handler = Callable[[Order], Awaitable[str]]


class OrderInbox:
    """The orders that are given during this process's life."""

    def __init__(self, ledger: AsyncLedger, seen: set[str]) -> None:
        self._ledger = ledger
        self._seen = seen
        self._hung_up = False
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._on_hangup)

    @classmethod
    async def open(cls, ledger: AsyncLedger) -> Self:
        return cls(ledger, set(await ledger.read(orders.given)))

    async def drop_earlier(self) -> None:
        """As the new leader, tell whoever still waits for an earlier run's reply."""
        if self._seen:
            await self._ledger.write(orders.drop_earlier, self._seen)

    def _on_hangup(self) -> None:
        self._hung_up = True
        self._ledger.wake(Topic.ORDERS)

    async def obey(self, who: str, handlers: Mapping[str, Handler]) -> NoReturn:
        """Carry out each order that has a handler, one at a time, and reply as `who`."""
        with self._ledger.wakeup(Topic.ORDERS) as wakeup:
            while True:
                given = await self._ledger.read(orders.given)
                if self._hung_up and Verb.RELOAD in handlers:
                    self._hung_up = False
                    await _carry_out(handlers[Verb.RELOAD], Order(Verb.RELOAD))
                for ticket, order in given.items():
                    if ticket not in self._seen and order.verb in handlers:
                        ok, said = await _carry_out(handlers[order.verb], order)
                        self._seen.add(ticket)
                        await self._ledger.write(orders.reply, ticket, who, ok, said)
                await wakeup.wait()


async def _carry_out(handler: Handler, order: Order) -> tuple[bool, str]:
    try:
        return True, await handler(order)
    except UsageError as error:
        log.error(f"cannot {order.verb}", why=str(error))
        return False, str(error)
