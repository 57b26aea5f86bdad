"""Waiting to become the leader."""

import asyncio
from pathlib import Path

import structlog

from connector.app import lifetime, preflight, timers
from connector.app.leader import Leader
from connector.app.orders import OrderInbox
from connector.app.shutdown import Shutdown
from connector.clock import Clock
from connector.config import loading
from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.errors import UsageError
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.tables import notes

log = structlog.get_logger()


async def wait_to_lead(
    ledger: AsyncLedger, leader: Leader, inbox: OrderInbox, state_dir: Path, stop: lifetime.Stop
) -> bool:
    """Returns False if the process is to end instead."""
    shutdown = Shutdown(ledger, stop, state_dir)
    present = timers.Job(notes.STANDBY_EVERY, lambda: ledger.write(notes.mark_standby))

    async def lead_unless_told_to_end() -> None:
        await lifetime.first(leader.wait_for(), shutdown.ordered.wait())
        if shutdown.ordered.is_set():
            await shutdown.after_the_run()
            await asyncio.Future()

    async with lifetime.beside(
        timers.run([timers.pulse(state_dir, list), present]),
        inbox.obey("standby", shutdown.handlers),
    ):
        await lifetime.first(lead_unless_told_to_end(), stop.wait())
    await ledger.write(notes.mark_standby, present=False)  # another standby will say otherwise
    return not stop.is_set()


async def todays_settings(sources: Sources, settings: Settings, clock: Clock) -> Settings:
    """Read the configuration again: a standby may have waited for months since it last did."""
    try:
        today = loading.load(sources)
        if today != settings:
            await preflight.require_sandbox(sources, today, clock)
    except UsageError as error:
        log.error("keeping the settings that this standby started with", why=str(error))
        return settings
    return today.model_copy(update={"cluster": settings.cluster})
