"""The agents' accounts with their models: what they have spent, and whether they can work."""

from dataclasses import asdict, dataclass
from datetime import datetime

import sqlalchemy as sa

from connector.ledger.engine.transaction import Tx
from connector.ledger.schema import agent_holds, given, requests, spend
from connector.rules.gate import Spent
from connector.rules.ids import PersonId, ThreadId
from connector.rules.outcome import HoldCause, Usage
from connector.rules.request import Request
from connector.rules.thread import Thread

_HOLD = sa.select(agent_holds).where(agent_holds.c.account == given("account"))


@dataclass(frozen=True, slots=True)
class AgentHold:
    account: str
    cause: HoldCause
    since: datetime
    tries: int
    retry_at: datetime
    resets_at: datetime | None


def name_for(tx: Tx, thread: Thread) -> str:
    login = tx.policy.login_for(thread.chat, thread.channel)
    return f"{login} as {thread.chat}:{thread.owner}" if thread.owner else login


def hold_on(tx: Tx, account: str) -> AgentHold | None:
    return tx.first(AgentHold, _HOLD, account=account)


def holds(tx: Tx) -> list[AgentHold]:
    return tx.all(AgentHold, sa.select(agent_holds).order_by(agent_holds.c.account))


def put_hold(tx: Tx, hold: AgentHold) -> None:
    lift_hold(tx, hold.account)
    tx.execute(sa.insert(agent_holds), **asdict(hold))


def lift_hold(tx: Tx, account: str) -> None:
    tx.execute(sa.delete(agent_holds).where(agent_holds.c.account == account))


def lift_holds(tx: Tx) -> None:
    tx.execute(sa.delete(agent_holds))


def record(tx: Tx, request: Request, usage: Usage) -> None:
    """Take the attempt's usage so far, and add a row for what is new in it."""
    known = total(tx, spend.c.request_id == request.id, spend.c.attempt == request.attempt)
    new = {name: figure - getattr(known, name) for name, figure in asdict(usage).items()}
    if any(abs(figure) > 1e-9 for figure in new.values()):
        values = {"request_id": request.id, "attempt": request.attempt, "person": request.person}
        tx.execute(sa.insert(spend), **values, at=tx.now, **new)


def spent(tx: Tx, request: Request) -> Spent:
    """Add up what counts against the caps on spend, if the policy has any."""
    policy = tx.policy
    if {policy.cost_per_request, policy.cost_per_person_per_day, policy.cost_per_day} == {None}:
        return Spent()
    today = spend.c.at >= midnight(tx.now)
    return Spent(
        total(tx, spend.c.request_id == request.id).cost,
        total(tx, today, spend.c.person == request.person).cost,
        total(tx, today).cost,
    )


def of_thread(tx: Tx, thread_id: ThreadId) -> Usage:
    asked = sa.select(requests.c.id).where(requests.c.thread_id == thread_id)
    return total(tx, spend.c.request_id.in_(asked))


def of_person_today(tx: Tx, person: PersonId) -> Usage:
    return total(tx, spend.c.at >= midnight(tx.now), spend.c.person == person)


def total(tx: Tx, *where: sa.ColumnElement[bool]) -> Usage:
    columns = (spend.c.input_tokens, spend.c.output_tokens, spend.c.cost)
    tokens_in, tokens_out, cost = tx.execute(
        sa.select(*(sa.func.coalesce(sa.func.sum(column), 0) for column in columns)).where(*where)
    ).one()
    return Usage(int(tokens_in), int(tokens_out), float(cost))


def midnight(now: datetime) -> datetime:
    return now.replace(hour=0, minute=0, second=0, microsecond=0)
