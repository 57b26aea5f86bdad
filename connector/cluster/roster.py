"""The run's watch over the workers: a silent one loses its turns, and a lost job is replaced."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import NoReturn

import structlog

from connector.ledger import jobs, notes, requests, workers
from connector.ledger.threaded import ThreadedLedger
from connector.ledger.transaction import Topic, Tx
from connector.pipeline import recovery
from connector.rules.request import Place
from connector.rules.units import iso

log = structlog.get_logger()


def beat_for(lost_after: float) -> float:
    """Seconds between a worker's signs of life, and between the run's looks at them."""
    return min(1.0, lost_after / 5)


class Silence:
    """Counts looks, not time: so no two clocks are compared, and an outage counts for nothing."""

    def __init__(self, looks: int) -> None:
        self._looks = looks
        self._unchanged: dict[tuple[str, datetime], int] = {}

    def too_long(self, last_seen: Mapping[str, datetime]) -> dict[str, datetime]:
        self._unchanged = {sign: self._unchanged.get(sign, -1) + 1 for sign in last_seen.items()}
        return dict(sign for sign, looks in self._unchanged.items() if looks >= self._looks)


async def watch(ledger: ThreadedLedger, lost_after: float) -> NoReturn:
    beat = beat_for(lost_after)
    silence = Silence(round(lost_after / beat))
    while True:
        for name, seen_at in silence.too_long(await ledger.write(_look)).items():
            if await ledger.write(give_up_on, name, seen_at):
                log.info("a worker is gone", worker=name, last_seen=iso(seen_at))
        await ledger.clock.sleep(beat)


def _look(tx: Tx) -> dict[str, datetime]:
    jobs.replace_lost(tx)
    return workers.last_seen(tx)


def give_up_on(tx: Tx, name: str, seen_at: datetime) -> bool:
    """False if it has been seen since."""
    if workers.last_seen(tx).get(name) != seen_at:
        return False
    host = workers.forget(tx, name)
    _take_back(tx, name, host, died=True)
    jobs.withdraw_from(tx, host)  # deferred anew, for any host if that was its last worker
    jobs.replace_lost(tx)
    return True


def sign_off(tx: Tx, name: str, host: str) -> None:
    """It stays on the roster for `lost_after`, so that a restart moves no thread."""
    workers.mark_stopped(tx, name)
    _take_back(tx, name, host, died=False)


def _take_back(tx: Tx, name: str, host: str, *, died: bool) -> None:
    workers.leave_seats(tx, name)
    notes.put(tx, notes.PRESSURE, host, None)
    turns = [request for request in requests.placed(tx, Place.WORKING) if request.worker == name]
    for request in turns:
        tx.note(request, "interrupted", f"the worker {name} {'was lost' if died else 'stopped'}")
    recovery.resume_or_close(tx, [replace(each, deaths=each.deaths + died) for each in turns])
    tx.ring(Topic.ATTEMPTS)
