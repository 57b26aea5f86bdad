"""The periodic jobs, on the real scheduler."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from apscheduler.schedulers.asyncio import AsyncIOScheduler

from connector.app import timers
from connector.errors import LedgerError
from tests.support.process import eventually


async def test_a_job_runs_at_once_and_again_and_its_error_ends_the_run():
    runs = {"hourly": 0, "quick": 0}

    async def hourly():
        runs["hourly"] += 1

    async def quick():
        runs["quick"] += 1
        if runs["quick"] == 3:
            raise LedgerError("the disk is full")

    with pytest.raises(ExceptionGroup) as raised:
        await timers.run([timers.Job(10**9, hourly), timers.Job(0.01, quick)])
    assert raised.group_contains(LedgerError)
    assert runs == {"hourly": 1, "quick": 3}


async def test_a_clock_that_is_set_back_does_not_stop_a_job(monkeypatch):
    scheduler, runs = AsyncIOScheduler(timezone=UTC), []
    monkeypatch.setattr(timers, "AsyncIOScheduler", lambda **_: scheduler)
    monkeypatch.setattr(timers, "PULSE_INTERVAL", 0.01)

    async def work():
        if not runs:  # as the scheduler finds things after the clock went back a day
            scheduler.get_jobs()[0].modify(next_run_time=datetime.now(UTC) + timedelta(days=1))
        runs.append(1)

    running = asyncio.create_task(timers.run([timers.Job(0.05, work)]))
    await eventually(lambda: len(runs) > 3)
    running.cancel()
    await asyncio.wait([running])
