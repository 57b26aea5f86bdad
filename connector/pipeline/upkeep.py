"""The run's one slow tick: its pulse, noticing that the machine slept, and deadlines."""

import asyncio
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import NoReturn

import structlog

from connector.ledger.threaded import ThreadedLedger
from connector.pipeline import attached
from connector.pipeline.intake import Intake
from connector.rules.units import duration

log = structlog.get_logger()

_TICK = 2.0  # seconds
_WAKE_ALL_EVERY = 30.0
_SLEPT = timedelta(seconds=10)


async def run(
    ledger: ThreadedLedger, intakes: Sequence[Intake], pulse: Callable[[list[str]], None]
) -> NoReturn:
    async def beat() -> NoReturn:  # apart from the ledger, which may be slow or away
        while True:
            pulse([intake.name for intake in intakes if intake.stalled])
            await ledger.clock.sleep(_TICK)

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(beat())
        await _keep_time(ledger, intakes)


async def _keep_time(ledger: ThreadedLedger, intakes: Sequence[Intake]) -> NoReturn:
    clock = ledger.clock
    date, awake = clock.now(), clock.monotonic()
    woke_all = awake
    while True:
        await clock.sleep(_TICK)
        asleep = clock.now() - date - timedelta(seconds=clock.monotonic() - awake)
        date, awake = clock.now(), clock.monotonic()
        if asleep > _SLEPT:
            log.info("woke from sleep; reconnecting", asleep=duration(asleep))
            await ledger.write(attached.extend, asleep)
            for intake in intakes:
                intake.reconnect()
        if asleep > _SLEPT or awake - woke_all >= _WAKE_ALL_EVERY:
            ledger.wake_all()
            woke_all = awake
        if await ledger.read(attached.is_overdue):
            await ledger.write(attached.expire)
