"""Periodic work, as APScheduler jobs."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NoReturn

from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.interval import IntervalTrigger

from connector.agents import worktree
from connector.config.schedule import ScheduleSettings
from connector.config.settings import Settings
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Tx
from connector.ledger.maintenance.retention import threads_in_use
from connector.pipeline import cleanup
from connector.pipeline.intake import schedules
from connector.pipeline.service import Service
from connector.ports import Launcher
from connector.system.pulse import PULSE_INTERVAL, write_pulse

_HOUR = 3600.0
_WAKE_ALL_EVERY = 30.0
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Job:
    """Runs at the start, and then at each multiple of `every` seconds on the clock."""

    every: float
    work: Callable[[], Awaitable[object]]


async def run(jobs: Sequence[Job]) -> NoReturn:
    """Run the jobs until cancelled. An error in one ends them all, and is raised here."""
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    scheduler = AsyncIOScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
    async with asyncio.TaskGroup() as tasks:
        for job in jobs:
            # The scheduler only says when. It would swallow an error from work that it ran itself.
            due = asyncio.Event()
            trigger = IntervalTrigger(seconds=job.every, start_date=_EPOCH, timezone=UTC)
            scheduler.add_job(_set, trigger, [due])
            tasks.create_task(_whenever(due, job))
        scheduler.start()
        try:
            await _follow_the_clock_back(scheduler)
        finally:
            scheduler.shutdown(wait=False)


async def _set(due: asyncio.Event) -> None:
    due.set()


async def _whenever(due: asyncio.Event, job: Job) -> NoReturn:
    while True:
        await job.work()
        await due.wait()
        due.clear()


async def _follow_the_clock_back(scheduler: AsyncIOScheduler) -> NoReturn:
    """If the clock is set back, APScheduler would wait for the old time, and the pulse stop."""
    while True:
        await asyncio.sleep(PULSE_INTERVAL)
        for job in scheduler.get_jobs():
            if job.next_run_time > datetime.now(UTC) + job.trigger.interval:
                job.reschedule(job.trigger)


def pulse(state_dir: Path, stalled_chats: Callable[[], list[str]]) -> Job:
    """Tells the supervisor that this process is alive. It never waits for the ledger."""

    async def write() -> None:
        write_pulse(state_dir, stalled_chats())

    return Job(PULSE_INTERVAL, write)


def upkeep(ledger: AsyncLedger, service: Service) -> list[Job]:
    return [
        Job(PULSE_INTERVAL, service.upkeep),
        Job(_WAKE_ALL_EVERY, ledger.wake_all),
        Job(60, partial(cleanup.remove_chunks, ledger)),
    ]


def scheduled_prompts(ledger: AsyncLedger, in_force: Callable[[], Settings]) -> Job:
    """Looks every minute, so neither sleep nor a reset clock can make one miss its time."""

    def fire_those_due(tx: Tx, wanted: list[schedules.Schedule]) -> None:
        for each in wanted:
            schedules.fire_if_due(tx, each)

    async def look() -> None:
        if wanted := schedules_in(in_force()):
            await ledger.write(fire_those_due, wanted)

    return Job(60, look)


def schedules_in(settings: Settings) -> list[schedules.Schedule]:
    return [*map(_schedule, settings.schedule)]


def retention(ledger: AsyncLedger, launcher: Launcher, kept_for: timedelta) -> Job:
    async def sweep() -> None:
        await cleanup.purge(ledger, kept_for)
        await clear_disk(ledger, launcher)

    return Job(max(min(kept_for.total_seconds(), _HOUR), 1), sweep)


def for_a_worker(ledger: AsyncLedger, launcher: Launcher) -> list[Job]:
    """The leader purges the ledger, and each host clears its own disk to match."""
    clearing = partial(clear_disk, ledger, launcher)
    return [Job(_HOUR, clearing), Job(_WAKE_ALL_EVERY, ledger.wake_all)]


async def clear_disk(ledger: AsyncLedger, launcher: Launcher) -> None:
    await cleanup.remove_folders(ledger, launcher.state_dir)
    await cleanup.remove_sandbox_homes(ledger, launcher.state_dir)
    if (launcher.state_dir / worktree.FOLDER).exists():
        from connector.agents.worktree.pruning import prune_worktrees

        await prune_worktrees(launcher, keep=await ledger.read(threads_in_use))


def _schedule(own: ScheduleSettings) -> schedules.Schedule:
    chat, _, channel = own.channel.partition(":")
    timing = f"{own.cron} {own.timezone}"
    # A chat with one channel may give it the chat's own name, which can then be left out.
    return schedules.Schedule(own.name, own.times, timing, chat, channel or chat, own.prompt)
