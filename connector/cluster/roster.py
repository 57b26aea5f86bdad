"""The leader's watch over the workers: one whose heartbeat has stopped loses its turns."""

from typing import NoReturn

import structlog

from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Topic, Tx
from connector.ledger.tables import jobs, notes, requests, workers
from connector.pipeline.turns import recovery
from connector.rules.request import Phase, Request

log = structlog.get_logger()


def heartbeat_interval(lost_after: float) -> float:
    return min(1.0, lost_after / 5)


async def watch(ledger: AsyncLedger, lost_after: float) -> NoReturn:
    """Give up on silent workers, once they have had `lost_after` of a reachable database."""
    clock = ledger.clock
    looked_at = in_touch_since = clock.monotonic()
    while True:
        await clock.sleep(heartbeat_interval(lost_after))

        def look(tx: Tx) -> list[str]:
            nonlocal looked_at, in_touch_since
            now = clock.monotonic()
            if now - looked_at > lost_after / 2:  # an outage, in which no heartbeat could arrive
                in_touch_since = now
            looked_at = now
            return give_up_on_silent(tx, lost_after) if now - in_touch_since > lost_after else []

        for name in await ledger.write(look):
            log.info("a worker is gone", worker=name)


def give_up_on_silent(tx: Tx, lost_after: float) -> list[str]:
    """Take silent workers off the roster, and resume their turns. Returns their names."""
    roster, silent = workers.roster(tx), jobs.silent_workers(tx, lost_after)
    for name in silent:
        workers.remove(tx, name)
        _release(tx, roster.pop(name))
    jobs.end(tx, *jobs.stalled(tx, lost_after))
    _take_back(tx, [each for each in _on_workers(tx) if each.worker not in roster], died=True)
    return silent


def sign_off(tx: Tx, name: str) -> None:
    """Hand back a worker's turns. It stays on the roster, so that a restart moves no thread."""
    if worker := workers.roster(tx).get(name):
        workers.mark_stopped(tx, name)
        _release(tx, worker)
    _take_back(tx, [each for each in _on_workers(tx) if each.worker == name], died=False)


def _release(tx: Tx, worker: workers.Enrolled) -> None:
    jobs.end_those_of(tx, worker)
    notes.put(tx, notes.PRESSURE, worker.host, None)


def _on_workers(tx: Tx) -> list[Request]:
    running = requests.in_phase(tx, Phase.WORKING)
    return [each for each in running if each.worker and not each.deadline]


def _take_back(tx: Tx, turns: list[Request], *, died: bool) -> None:
    for request in turns:
        why = f"the worker {request.worker} {'was lost' if died else 'stopped'}"
        tx.log(request, "interrupted", why)
        tx.notify(Topic.ATTEMPTS)
    recovery.resume_or_close(tx, turns, died=lambda _: died)
