"""Scheduled prompts. Each firing enters as a mention whose id is its name and its time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import structlog

from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import notes, requests
from connector.pipeline.intake import feed
from connector.rules.message import Message
from connector.rules.request import SCHEDULE, Request
from connector.rules.schedule import Cron
from connector.rules.units import iso

log = structlog.get_logger()

_NOTES = "schedules"  # by name: its timing, and the moment from which it may next fire
_ON_TIME = timedelta(minutes=5)  # this late is not "missed", however short `handoff.catch_up` is
_WRONG_CLOCK = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class Schedule:
    name: str
    times: Cron
    timing: str  # as configured, to tell when that changes
    chat: str
    channel: str
    prompt: str


def adopt(tx: Tx, schedules: Sequence[Schedule], since: datetime | None = None) -> None:
    """Record the schedules in force. A new one, or new times, count from `since` or the start."""
    known = notes.every(tx, _NOTES)
    for name in known.keys() - {schedule.name for schedule in schedules}:
        notes.put(tx, _NOTES, name, None)
    for schedule in schedules:
        if known.get(schedule.name, {}).get("timing") != schedule.timing:
            _resume_from(tx, schedule, since or tx.run.started_at)
        upcoming = schedule.times.next_after(tx.now)
        log.info("scheduled", name=schedule.name, next=upcoming and iso(upcoming))


def fire_if_due(tx: Tx, schedule: Schedule) -> None:
    """Make a request of the latest firing that is due. Earlier ones that were missed stay so."""
    since = datetime.fromisoformat(notes.get(tx, _NOTES, schedule.name)["since"])
    if since - tx.now > _WRONG_CLOCK:  # waiting for that date could silence it for years
        log.warning("the clock went far back; the schedule goes on from now", name=schedule.name)
        _resume_from(tx, schedule, since := tx.now.replace(second=0, microsecond=0))
    catch_up = tx.policy.catch_up
    earliest = max(since, tx.run.started_at - catch_up, tx.now - max(catch_up, _ON_TIME))
    if firing := schedule.times.latest(earliest, tx.now):
        _fire(tx, schedule, firing, iso(firing))
        _resume_from(tx, schedule, firing + timedelta(seconds=1))


def fire_now(tx: Tx, schedule: Schedule) -> Request:
    """Make a request of it, besides its usual firings."""
    return _fire(tx, schedule, tx.now, tx.now.isoformat())


def _resume_from(tx: Tx, schedule: Schedule, since: datetime) -> None:
    notes.put(tx, _NOTES, schedule.name, {"timing": schedule.timing, "since": since.isoformat()})


def _fire(tx: Tx, schedule: Schedule, firing: datetime, stamp: str) -> Request:
    channel = tx.policy.channel_named(schedule.chat, schedule.channel)
    sender = SCHEDULE + schedule.name
    identity = f"{sender}@{stamp}"
    mention = Message(
        channel=channel,
        thread=identity,
        message_id=identity,
        sender=sender,
        sender_name=f"the schedule {schedule.name}",
        text=schedule.prompt,
        made_at=firing,
        opens_thread=True,
    )
    feed.record(tx, schedule.chat, [mention])
    request = requests.by_message(tx, schedule.chat, channel, identity)
    assert request is not None
    return request
