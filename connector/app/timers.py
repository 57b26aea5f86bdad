"""The run's timed jobs: scheduled prompts and retention."""

import asyncio
from datetime import timedelta
from pathlib import Path
from typing import NoReturn

from connector.agents import worktree
from connector.config.schedule import ScheduleSettings
from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.ledger.retention import threads_in_use
from connector.ledger.threaded import ThreadedLedger
from connector.pipeline import retention, schedules
from connector.ports import Launcher

_SWEEP_EVERY = timedelta(hours=1)


async def run(ledger: ThreadedLedger, sources: Sources, settings: Settings) -> None:
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(schedules.run(ledger, [*map(_schedule, settings.schedule)]))
        tasks.create_task(_sweep(ledger, sources.locations().state_dir, settings.retention))


async def keep_disk_clear(ledger: ThreadedLedger, state_dir: Path) -> NoReturn:
    """For a worker. The run purges the ledger, and each host clears its own disk to match."""
    while True:
        await clear_disk(ledger, state_dir)
        await ledger.clock.sleep(_SWEEP_EVERY.total_seconds())


async def clear_disk(ledger: ThreadedLedger, state_dir: Path) -> None:
    await retention.remove_folders(ledger, state_dir)
    if (state_dir / worktree.FOLDER).exists():
        launcher = Launcher(state_dir, ledger.clock)
        await worktree.prune_worktrees(launcher, keep=await ledger.read(threads_in_use))


async def _sweep(ledger: ThreadedLedger, state_dir: Path, kept_for: timedelta) -> NoReturn:
    while True:
        await retention.purge(ledger, kept_for)
        await clear_disk(ledger, state_dir)
        await ledger.clock.sleep(max(min(kept_for, _SWEEP_EVERY).total_seconds(), 1))


def _schedule(own: ScheduleSettings) -> schedules.Schedule:
    chat, _, channel = own.channel.partition(":")
    timing = f"{own.cron} {own.timezone}"
    # The local chat's one channel has the chat's name, and may be left out.
    return schedules.Schedule(own.name, own.times, timing, chat, channel or chat, own.prompt)
