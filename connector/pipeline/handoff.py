"""From admitted to queued, unless the request is too old or the operator has said hold."""

from datetime import datetime, timedelta
from typing import TYPE_CHECKING, NoReturn

from connector.ledger import notes, requests, threads
from connector.ledger.transaction import Topic, Tx
from connector.pipeline import endings, line
from connector.rules import cutoff
from connector.rules.request import Request, State

if TYPE_CHECKING:  # the quick commands come here too, and need no log
    from connector.ledger.threaded import ThreadedLedger

SIGNAL_AFTER = timedelta(seconds=0.5)  # a quicker answer is its own acknowledgement


def hand_off(tx: Tx, request: Request) -> None:
    if notes.on_hold(tx):
        requests.update(tx, request, signal_at=signal_time(tx, request))
        tx.ring(Topic.SIGNALS)
    elif closing := cutoff.too_early(request, tx.run):
        endings.close(tx, request, closing)
    else:
        requests.move(tx, request, State.QUEUED, signal_at=signal_time(tx, request))
        line.advance(tx, threads.id_of(request))


def signal_time(tx: Tx, request: Request) -> datetime | None:
    can = request.chat in tx.policy.reacts and not request.scheduled
    return tx.now + SIGNAL_AFTER if can else None


def hand_off_held(tx: Tx) -> None:
    if not notes.on_hold(tx):
        for request in requests.in_state(tx, State.ADMITTED):
            hand_off(tx, request)


async def watch_for_release(ledger: "ThreadedLedger") -> NoReturn:
    """Only a live run hands off, so the cutoff is never reckoned from a run that is over."""
    with ledger.wakeup(Topic.HANDOFF) as wakeup:
        while True:
            await ledger.write(hand_off_held)
            await wakeup.wait()
