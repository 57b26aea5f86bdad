"""One worker: runs a turn for each job that it has room for."""

import asyncio
from dataclasses import replace

import structlog

from connector.cluster import engine, roster
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.tables import jobs, requests, threads, workers
from connector.pipeline.turns import attempts
from connector.pipeline.turns.attempts import Attempt, Site
from connector.pipeline.turns.runner import Resources, Runner
from connector.pipeline.turns.slots import NO_LIMIT
from connector.rules import wording
from connector.rules.command import queued_command
from connector.rules.ids import RequestId
from connector.rules.outcome import Answer, Outcome

log = structlog.get_logger()


class Worker:
    def __init__(self, ledger: AsyncLedger, resources: Resources, lost_after: float) -> None:
        assert resources.site.worker is not None
        self.name = resources.site.worker
        self.running: set[asyncio.Task[None]] = set()
        self._ledger = ledger
        self._site = resources.site
        self._heartbeat = roster.heartbeat_interval(lost_after)
        self.runner = Runner(ledger, resources)
        self._tasks = asyncio.TaskGroup()
        self._has_enrolled = False

    async def run(self, stop: asyncio.Event, hurry: asyncio.Event) -> None:
        """Work until `stop`, then finish the running turns. On `hurry`, hand those back instead."""
        fetching = engine.fetch_jobs(
            *(self._ledger, self._site.host, self._heartbeat),
            *(self._may_fetch, self._on_job, NO_LIMIT),
        )
        async with self._tasks as tasks:
            chores = [fetching, self._ledger.failure(), self._abandon_on(hurry)]
            in_background = [tasks.create_task(chore) for chore in chores]
            await stop.wait()
            log.info("connector: stopping", finishing=len(self.running))
            self.runner.slots.close()
            while self.running:  # Procrastinate stays up meanwhile, for its heartbeats
                await asyncio.wait(self.running)
            for task in in_background:
                task.cancel()
        await self._ledger.write(roster.sign_off, self.name)

    async def _may_fetch(self, heartbeat_id: int) -> bool:
        concurrency = self.runner.slots.concurrency
        if self.name not in await self._ledger.read(workers.roster):
            enrolled = workers.Enrolled(self.name, self._site.host, concurrency, heartbeat_id)
            await self._ledger.write(workers.add, enrolled)
            if self._has_enrolled:
                log.warning("this worker was given up for lost; others have its turns")
            else:
                log.info("connector: working", worker=self.name, concurrency=concurrency)
            self._has_enrolled = True
        has_room = self.runner.slots.free(len(self.running)) > 0
        return has_room and await self.runner.may_start(1, len(self.running)) > 0

    async def _on_job(self, job_id: int, request_id: RequestId) -> None:
        if not self.runner.slots.closed:  # else `sign_off` ends the job
            # In a task of ours, since Procrastinate would only log an error, and go on.
            turn = self._tasks.create_task(self._run_turn(job_id, request_id))
            self.running.add(turn)
            turn.add_done_callback(self.running.discard)
            await asyncio.wait([turn])
            self._ledger.wake(Topic.TURNS)  # its slot is free, and its memory

    async def _run_turn(self, job_id: int, request_id: RequestId) -> None:
        await self.runner.run_turn(
            await self._ledger.read(requests.get, request_id),
            lambda tx: _begin(tx, job_id, request_id, self._site),
            lambda tx, attempt, outcome: _finish(tx, job_id, attempt, outcome),
        )

    async def _abandon_on(self, hurry: asyncio.Event) -> None:
        await hurry.wait()
        self.abandon_turns()

    def abandon_turns(self) -> None:
        """End the running turns here. They go to other workers when this one signs off."""
        for turn in self.running:
            turn.cancel()


def _begin(tx: Tx, job_id: int, request_id: RequestId, site: Site) -> Attempt | None:
    """Begin an attempt, unless the leader has given up on this worker since it fetched the job."""
    still_ours = jobs.exists(tx, job_id) and site.worker in workers.roster(tx)
    attempt = attempts.begin(tx, request_id, site) if still_ours else None
    if attempt is None:
        jobs.end(tx, job_id)
    elif _has_moved(attempt):
        tx.log(attempt.request, "moved", f"from {attempt.thread.host} to {site.host}")
        threads.forget_transcript(tx, attempt.thread.id)  # it stayed on the other host
        attempt = replace(attempt, thread=replace(attempt.thread, transcript_id=None))
    return attempt


def _finish(tx: Tx, job_id: int, attempt: Attempt, outcome: Outcome) -> bool:
    if _has_moved(attempt) and isinstance(outcome, Answer):
        text = outcome.text.removeprefix(wording.FRESH_TRANSCRIPT).lstrip("\n")
        outcome = replace(outcome, text=f"{wording.MOVED}\n\n{text}")
    is_latest = attempts.finish(tx, attempt, outcome)
    jobs.end(tx, job_id)
    tx.notify(Topic.TURNS)  # with this turn over, there may be memory for another
    return is_latest


def _has_moved(attempt: Attempt) -> bool:
    """Did the thread's earlier turns run on another host?"""
    elsewhere = attempt.thread.host not in (None, attempt.site.host) and attempt.thread.turns > 0
    return elsewhere and not queued_command(attempt.request)  # a command moves no thread
