"""Each life of the `connector run` process, with its policy."""

import json
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from connector.ledger.engine.transaction import Tx
from connector.ledger.schema import runs
from connector.rules.ids import RunId
from connector.rules.policy import Policy, Run


@dataclass(frozen=True, slots=True)
class Process:
    host: str
    pid: int


def start(tx: Tx, started_at: datetime, process: Process, policy: Policy) -> None:
    run_id = tx.execute(
        sa.insert(runs).returning(runs.c.id),
        started_at=started_at,
        host=process.host,
        pid=process.pid,
        policy=json.dumps(policy.to_json()),
    ).scalar_one()
    tx.run = Run(run_id, started_at, policy)


def set_policy(tx: Tx, policy: Policy) -> None:
    tx.execute(sa.update(runs).where(runs.c.id == tx.run.id), policy=json.dumps(policy.to_json()))
    tx.run = Run(tx.run.id, tx.run.started_at, policy)


def end_cleanly(tx: Tx, run_id: RunId) -> None:
    tx.execute(sa.update(runs).where(runs.c.id == run_id), ended_at=tx.now)


def ended_cleanly(tx: Tx, run_id: RunId | None) -> bool:
    return tx.execute(sa.select(runs.c.ended_at).where(runs.c.id == run_id)).scalar() is not None


def latest_process(tx: Tx) -> Process | None:
    return tx.first(Process, sa.select(runs.c.host, runs.c.pid).where(runs.c.id == tx.run.id))
