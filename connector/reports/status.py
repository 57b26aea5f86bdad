"""How things stand, for `status` and the console."""

from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from connector.ledger.engine.transaction import Tx, WorkerStatus
from connector.ledger.schema import posts, requests, spend
from connector.ledger.tables import accounts, feeds, grants, notes, runs, streak
from connector.ledger.tables.feeds import FeedState, Skipped
from connector.ledger.tables.grants import Grant
from connector.ledger.tables.requests import in_phase
from connector.ledger.tables.runs import Process
from connector.ledger.tables.streak import Streak
from connector.reports import channels
from connector.reports.history import is_interrupted, waits_for
from connector.rules import wording
from connector.rules.ids import PersonId
from connector.rules.outcome import Usage
from connector.rules.post import PROGRESS
from connector.rules.request import Phase, State
from connector.rules.units import iso


@dataclass(frozen=True, slots=True)
class Status:
    running: bool
    process: Process | None  # of the latest run
    started_at: datetime | None
    agent: str
    chats: list[FeedState]
    counts: dict[State, int]
    reasons: dict[str, int]
    on_hold: bool
    holding: list[str]  # why work waits, each a sentence
    unsent: int
    oldest_unsent: datetime | None
    today: Usage
    questions: list[str] = field(default_factory=list)  # whom turns wait for, each a sentence
    workers: list[WorkerStatus] = field(default_factory=list)
    skipped: dict[str, list[Skipped]] = field(default_factory=dict)  # by chat
    channel_errors: dict[str, dict[str, str]] = field(default_factory=dict)  # by chat and channel
    failing: Streak | None = None  # the turns that have failed since the last answer
    grants: dict[PersonId, Grant] = field(default_factory=dict)
    ignores_grants: bool = False
    interrupted: int = 0  # of those counted as running
    channel_names: dict[tuple[str, str], str] = field(default_factory=dict)  # of those above

    def unread(self, chat: str) -> list[str]:
        """What could not be read in the chat, each a sentence."""
        return self.unread_channels(chat) + self.unread_messages(chat)

    def unread_channels(self, chat: str) -> list[str]:
        return [
            f"cannot read the channel {self._name(chat, channel)}: {why}"
            for channel, why in self.channel_errors.get(chat, {}).items()
        ]

    def unread_messages(self, chat: str) -> list[str]:
        return [
            f"skipped {s.message_id} in {self._name(chat, s.channel)} at {s.at}: {s.why}"
            for s in self.skipped.get(chat, ())
        ]

    def _name(self, chat: str, channel: str) -> str:
        return self.channel_names.get((chat, channel), channel)

    def to_json(self) -> dict[str, Any]:
        def when(moment: datetime | None) -> str | None:
            return iso(moment) if moment else None

        process = self.process if self.running else None
        return {
            "type": "status",
            "running": self.running,
            "host": process and process.host,
            "pid": process and process.pid,
            "started_at": when(self.started_at),
            "agent": self.agent,
            "chats": {
                feed.chat: {
                    "last_poll": when(feed.polled_at),
                    "error": feed.error,
                    "gap": feed.gap,
                    "skipped": [*map(asdict, self.skipped[feed.chat])],
                    "channel_errors": self.channel_errors[feed.chat],
                }
                for feed in self.chats
            },
            "counts": self.counts,
            "reasons": self.reasons,
            "hold": self.on_hold,
            "holding": self.holding,
            "questions": self.questions,
            "grants": [
                {"person": person, **asdict(grant), "ignored": self.ignores_grants}
                for person, grant in self.grants.items()
            ],
            "outbox": {"unsent": self.unsent, "oldest": when(self.oldest_unsent)},
            "today": {
                "input_tokens": self.today.input_tokens,
                "output_tokens": self.today.output_tokens,
                "cost": round(self.today.cost, 6),
            },
            "workers": [asdict(each) | {"seen_at": iso(each.seen_at)} for each in self.workers],
        }


def status_of(tx: Tx, *, running: bool) -> Status:
    counts, reasons = _counts(tx)
    chats = [feeds.get(tx, chat) for chat in tx.policy.served]
    unsent, oldest, error = backlog(tx)
    holding = _holding(tx, counts)
    if running and notes.is_stopping(tx):
        holding.append("It was told to stop or restart, and starts no new turn.")
    if error:
        holding.append(f"Replies are waiting to be posted: {error}")
    skipped = {chat: feeds.skipped(tx, chat) for chat in tx.policy.served}
    errors = {chat: feeds.channel_errors(tx, chat) for chat in tx.policy.served}
    working = in_phase(tx, Phase.WORKING)
    return Status(
        running=running,
        process=runs.latest_process(tx),
        started_at=tx.run.started_at if tx.run.id else None,
        agent=tx.policy.agent,
        chats=chats,
        counts=counts,
        reasons=reasons,
        on_hold=notes.on_hold(tx),
        holding=holding,
        unsent=unsent,
        oldest_unsent=oldest,
        today=accounts.total(tx, spend.c.at >= accounts.midnight(tx.now)),
        questions=[
            f"Request {request.id} waits for {waits_for(tx, request)}."
            for request in working
            if request.asking and running
        ],
        workers=tx.dispatcher.workers(tx) or [],
        failing=streak.current(tx),
        grants=grants.every(tx),
        ignores_grants=running and tx.policy.ignores_grants,
        skipped=skipped,
        channel_errors=errors,
        interrupted=0 if running else sum(is_interrupted(tx, each) for each in working),
        channel_names={
            (chat, channel): channels.name_of(tx, chat, channel)
            for chat in tx.policy.served
            for channel in (*errors[chat], *(each.channel for each in skipped[chat]))
        },
    )


def backlog(tx: Tx) -> tuple[int, datetime | None, str | None]:
    """How many posts are unsent, since when, and why. A draft is always due, and does not count."""
    c = posts.c
    figures = sa.select(sa.func.count(), sa.func.min(c.created_at), sa.func.max(c.error))
    unsent = figures.where(c.due_at.is_not(None), c.kind.not_in(PROGRESS))
    count, oldest, error = tx.execute(unsent).one()
    return count, oldest, error


def before_any_run() -> Status:
    nothing = dict.fromkeys(State, 0)
    return Status(False, None, None, "", [], nothing, {}, False, [], 0, None, Usage())


def _counts(tx: Tx) -> tuple[dict[State, int], dict[str, int]]:
    """Count by state and reason. The answered are the remainder: counting them is slow."""
    c, counts, reasons = requests.c, dict.fromkeys(State, 0), {}
    others = sa.select(c.state, c.reason, sa.func.count()).group_by(c.state, c.reason)
    for state, reason, count in tx.execute(others.where(c.state.in_({*State} - {State.ANSWERED}))):
        counts[state] += count
        if reason:
            reasons[str(reason)] = count
    total = tx.execute(sa.select(sa.func.count()).select_from(requests)).scalar_one()
    counts[State.ANSWERED] = total - sum(counts.values())
    return counts, reasons


def _holding(tx: Tx, counts: dict[State, int]) -> list[str]:
    holding = []
    if notes.on_hold(tx):
        holding.append(f"On hold, with {counts[State.ADMITTED]} held: `connector release` ends it.")
    for hold in accounts.holds(tx):
        resets = f" It resets at {iso(hold.resets_at)}." if hold.resets_at else ""
        holding.append(
            f"Held ({hold.account}): {wording.HELD_FOR[hold.cause]}.{resets} "
            f"The next try is at {iso(hold.retry_at)}, or at once after `connector release`."
        )
    for host, pressure in notes.every(tx, notes.PRESSURE).items():
        holding.append(f"No further agents start on {host}: {pressure}.")
    c = requests.c
    heads = sa.select(c.phase, c.chat, sa.func.count()).group_by(c.phase, c.chat)
    waiting = heads.where(c.phase.in_([Phase.OFFERED, Phase.CATCHING_UP, Phase.BRIEFING]))
    for phase, chat, count in tx.execute(waiting):
        if phase is Phase.OFFERED:
            holding.append(f"{count} from {chat} to be taken by the attached agent.")
        elif chat not in tx.policy.served:
            holding.append(f"{count} from {chat}, which is not configured.")
        elif feeds.get(tx, chat).error:
            holding.append(f"{count} from {chat}, until it can be read.")
    if counts[State.QUEUED] and tx.dispatcher.workers(tx) == []:
        ready = sa.select(sa.func.count()).where(c.phase == Phase.READY)
        if count := tx.execute(ready).scalar_one():
            holding.append(f"{count} for want of a worker: start `connector worker`.")
    return holding
