"""Is the connector making progress? Anyone may ask, so the verdict quotes no error or message."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import accounts, streak
from connector.ledger.tables.streak import Streak
from connector.pipeline.intake.feed import ChatFeed
from connector.reports import status
from connector.rules import wording
from connector.rules.units import duration

OUTBOX_STUCK_AFTER = timedelta(minutes=5)
FAILURES_IN_A_ROW = 5


class Reading(StrEnum):
    """How a chat's feed is doing."""

    LISTENING = "listening"
    CATCHING_UP = "catching_up"
    STARTING = "starting"
    FAILING = "failing"
    STALLED = "stalled"


_TROUBLE = {
    Reading.STARTING: "{} has not been read yet.",
    Reading.FAILING: "{} cannot be read.",
    Reading.STALLED: "The loop that reads {} has stopped turning.",
}


@dataclass(frozen=True, slots=True)
class Health:
    chats: Mapping[str, Reading]
    outbox_age: timedelta
    problems: Mapping[str, str]  # a sentence for each part that is in trouble
    streak: Streak | None  # if that is one of the problems

    def to_json(self) -> dict[str, object]:
        return {"ok": not self.problems, "chats": self.chats, "problems": [*self.problems.values()]}


def reading_of(intake: ChatFeed) -> Reading:
    if intake.stalled:
        return Reading.STALLED
    if intake.error:
        return Reading.FAILING
    if not intake.has_checkpoint.is_set():
        return Reading.STARTING
    return Reading.LISTENING if intake.caught_up.is_set() else Reading.CATCHING_UP


def judge(tx: Tx, chats: Mapping[str, Reading]) -> Health:
    """Find what keeps answers from going out. The operator's own hold does not count."""
    problems = {chat: _TROUBLE[how].format(chat) for chat, how in chats.items() if how in _TROUBLE}
    _, oldest_unsent, _ = status.backlog(tx)
    outbox_age = tx.now - (oldest_unsent or tx.now)
    if outbox_age > OUTBOX_STUCK_AFTER:
        problems["outbox"] = f"A reply has waited {duration(outbox_age)} to be posted."
    if holds := accounts.holds(tx):
        problems["agent"] = f"Work is held: {wording.HELD_FOR[holds[0].cause]}."
    failed = streak.current(tx)
    if failed and failed.unstarted:
        problems["turns"] = "The agent cannot be started."
    elif failed and failed.turns >= FAILURES_IN_A_ROW:
        problems["turns"] = "The agent's turns keep failing."
    return Health(chats, outbox_age, problems, failed if "turns" in problems else None)
