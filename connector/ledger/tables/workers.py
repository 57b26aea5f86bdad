"""The roster of `connector worker` processes. Procrastinate's table has their heartbeats."""

from dataclasses import asdict, dataclass

import sqlalchemy as sa

from connector.ledger.engine.transaction import Tx
from connector.ledger.schema import workers

c = workers.c


@dataclass(frozen=True, slots=True)
class Enrolled:
    name: str
    host: str
    concurrency: int
    heartbeat_id: int
    stopped: bool = False


def roster(tx: Tx) -> dict[str, Enrolled]:
    return {each.name: each for each in tx.all(Enrolled, sa.select(workers))}


def add(tx: Tx, worker: Enrolled) -> None:
    tx.execute(sa.insert(workers), **asdict(worker))


def set_concurrency(tx: Tx, name: str, concurrency: int) -> None:
    tx.execute(sa.update(workers).where(c.name == name), concurrency=concurrency)


def mark_stopped(tx: Tx, name: str) -> None:
    tx.execute(sa.update(workers).where(c.name == name), stopped=True)


def remove(tx: Tx, name: str) -> None:
    tx.execute(sa.delete(workers).where(c.name == name))


def has_host(tx: Tx, host: str) -> bool:
    return bool(tx.execute(sa.select(sa.exists().where(c.host == host))).scalar())
