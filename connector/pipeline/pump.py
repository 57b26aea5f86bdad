"""The loop that every stage with a work list runs."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NoReturn

from connector.ledger.due import Due, T
from connector.ledger.threaded import Wakeup


async def pump(
    wakeup: Wakeup,
    take: Callable[[frozenset[int], int], Awaitable[Due[T]]],
    work: Callable[[T], Awaitable[None]],
    *,
    at_once: int,
) -> NoReturn:
    """`take(busy, room)` gives the next items. One stays busy until its work has committed."""
    busy: set[int] = set()

    async def do(item: T) -> None:
        await work(item)
        busy.remove(item.id)
        wakeup.ring()

    async with asyncio.TaskGroup() as tasks:
        while True:
            room = at_once - len(busy)
            due = await take(frozenset(busy), room) if room else Due([])
            for item in due.items:
                busy.add(item.id)
                tasks.create_task(do(item))
            await wakeup.wait(due.wait)
