"""`reload`, `stop`, `restart` and `schedule`: orders to the live connector."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

import typer

from connector.cli.common import Config, StateDir, remark, show
from connector.clock import Clock
from connector.config.sources import Sources
from connector.errors import ConnectorError, NotRunning, UsageError
from connector.ledger.engine.database import NoLedger
from connector.ledger.engine.ledger import Ledger
from connector.ledger.engine.transaction import Topic
from connector.ledger.maintenance import upgrade
from connector.ledger.tables import notes, orders
from connector.ledger.tables.orders import RUN, Order, Reply, Verb
from connector.supervisor import records

Now = Annotated[
    bool, typer.Option("--now", help="Interrupt the running turns. The next run resumes them.")
]

_LOOK_EVERY = 0.1  # seconds
_FOR_A_WORKER = 60.0  # to reply, after the run has
_TO_COME_BACK = 120.0
_DOWN = "The connector is not running."


def reload(config: Config = None, state_dir: StateDir = None) -> None:
    """Have the running connector apply its changed configuration. SIGHUP does the same."""
    sources = Sources(config, state_dir)
    try:
        sources.locations()
    except UsageError as error:
        raise UsageError(f"{error}\nThe old settings stay in force.") from None
    with _live_ledger(sources, "It reads the configuration when it starts.") as ledger:
        reply, refusals = give(ledger, Order(Verb.RELOAD))
    show(reply.said)
    _raise_any(refusals)


def stop(now: Now = False, config: Config = None, state_dir: StateDir = None) -> None:
    """Start no new turn, let the working ones finish, and stop. Returns when that is done."""
    sources = Sources(config, state_dir)
    folder = sources.locations().state_dir
    refusals: list[str] = []
    try:
        with _live_ledger(sources) as ledger:
            while ledger.database.has_leader():  # again, if it died meanwhile and was replaced
                reply, refusals = give(ledger, Order(Verb.STOP, now), progress=remark)
                for _ in ledger.changes(Topic.REPLIES, _LOOK_EVERY):
                    if not ledger.database.has_leader() or _run_id(ledger) != reply.run:
                        break
    except NotRunning:
        if not records.supervisor_of(folder):
            raise
    if records.stop_supervisor(folder):  # it may be between two runs
        while records.supervisor_of(folder):
            time.sleep(_LOOK_EVERY)
    show("Stopped.")
    _raise_any(refusals)


def restart(now: Now = False, config: Config = None, state_dir: StateDir = None) -> None:
    """Stop as `stop` does, and start again with the same flags and the code now installed."""
    with _live_ledger(Sources(config, state_dir), "`connector run` starts it.") as ledger:
        if ledger.run_read(notes.on_hold):
            remark("It is on hold: what was held for over `handoff.grace` closes at the release.")
        reply, refusals = give(ledger, Order(Verb.RESTART, now), progress=remark)
        last_seen = ledger.clock.monotonic()
        for _ in ledger.changes(Topic.REPLIES, _LOOK_EVERY):
            if _run_id(ledger) != reply.run:
                break
            if ledger.database.has_leader():
                last_seen = ledger.clock.monotonic()
            elif ledger.clock.monotonic() - last_seen > _TO_COME_BACK:
                raise ConnectorError("It stopped, but has not come back. Its log says why.")
    show("Restarted.")
    _raise_any(refusals)


def schedule(
    action: Annotated[Literal["run"], typer.Argument(help="`run` fires it now.")],
    name: Annotated[str, typer.Argument(help="The `name` of a [[schedule]].")],
    config: Config = None,
    state_dir: StateDir = None,
) -> None:
    """Fire a scheduled prompt now. Its usual times stay as they are."""
    with _live_ledger(Sources(config, state_dir), "`connector run` starts it.") as ledger:
        reply, _ = give(ledger, Order(Verb.FIRE, schedule=name.strip()))
    show(reply.said)


@contextmanager
def _live_ledger(sources: Sources, advice: str = "") -> Iterator[Ledger]:
    """Open the ledger of a live run, without migrating it: the run may be of an older release."""
    down = NotRunning(f"{_DOWN} {advice}".strip())
    try:
        ledger = Ledger.connect(sources.locations().ledger, Clock(), create=False)
    except NoLedger:
        raise down from None
    with ledger:
        if not ledger.database.has_leader():
            raise down
        if ledger.run_read(lambda tx: upgrade.stored_revision(tx.connection)) == upgrade.FIRST:
            raise ConnectorError(
                "The running connector is of the first release, which takes no such orders. "
                "Stop it with Ctrl-C or its service manager, and start it again."
            )
        yield ledger


def give(
    ledger: Ledger, order: Order, progress: Callable[[str], None] | None = None
) -> tuple[Reply, list[str]]:
    """Return the run's reply, and what the workers refused. Raises if the run refuses."""
    ticket = os.urandom(8).hex()
    ledger.run_write(lambda tx: orders.give(tx, ticket, order))
    try:
        reply = _reply_of_the_run(ledger, ticket)
        if not reply.ok:
            raise UsageError(reply.said)
        if progress and reply.said:
            progress(reply.said)
        expected = reply.workers if order.verb in (Verb.RELOAD, Verb.STOP, Verb.RESTART) else []
        return reply, _refusals_of_workers(ledger, ticket, expected)
    finally:
        if order.verb not in (Verb.STOP, Verb.RESTART):  # a standby may have yet to see those
            ledger.run_write(lambda tx: orders.forget(tx, ticket))


def _reply_of_the_run(ledger: Ledger, ticket: str) -> Reply:
    for _ in ledger.changes(Topic.REPLIES, at_least_every=1):
        is_there = ledger.database.has_leader()  # first, since it may reply and then end
        if reply := ledger.run_read(lambda tx: orders.replies(tx, ticket)).get(RUN):
            return reply
        if not is_there:
            break
        if ledger.run_read(lambda tx: orders.was_dropped(tx, ticket)):
            raise ConnectorError("A new run took over meanwhile. Try again.")
    raise NotRunning(_DOWN)


def _refusals_of_workers(ledger: Ledger, ticket: str, workers: list[str]) -> list[str]:
    deadline, replies = ledger.clock.monotonic() + _FOR_A_WORKER, dict[str, Reply]()
    for _ in ledger.changes(Topic.REPLIES, at_least_every=1):
        replies = ledger.run_read(lambda tx: orders.replies(tx, ticket))
        if replies.keys() >= {*workers} or ledger.clock.monotonic() > deadline:
            break
    silent = [f"The worker {name} did not reply." for name in workers if name not in replies]
    return silent + [f"{who}: {each.said}" for who, each in replies.items() if not each.ok]


def _run_id(ledger: Ledger) -> int:
    return ledger.run_read(lambda tx: tx.run.id)


def _raise_any(refusals: list[str]) -> None:
    if refusals:
        raise UsageError("\n".join(refusals))
