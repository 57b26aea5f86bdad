"""When a cron line fires.

APScheduler finds the wall-clock times that match. It is handed plain lists of numbers, in a zone
with no daylight saving, because its own reading of weekdays and of clock changes is not cron's.
"""

import heapq
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple, Self

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_DAY = timedelta(days=1)
_LONGEST_WAIT = timedelta(days=41 * 366)  # for a 29 February that falls on a given weekday


class _Field(NamedTuple):
    name: str
    lowest: int
    highest: int
    words: tuple[str, ...] = ()

    def values(self, text: str) -> set[int]:
        return {value for item in text.split(",") for value in self._range(item)}

    def _range(self, item: str) -> range:
        found = re.fullmatch(r"(?:\*|(\w{1,9})(?:-(\w{1,9}))?)(?:/([1-9]\d{0,3}))?", item)
        if not found:
            raise ValueError(f"the {self.name} {item!r} is not like 5, 1-5, 1,3,5, * or */5")
        first, last, step = found.groups()
        start = self._number(first) if first else self.lowest
        end = self._number(last) if last else self.highest if step or not first else start
        if self.words is _WEEKDAYS and start > end == 0:
            end = 7  # "fri-sun"
        if start > end:
            raise ValueError(f"the {self.name} range {item!r} runs backwards; write it as two")
        return range(start, end + 1, int(step or 1))

    def _number(self, word: str) -> int:
        if word in self.words:
            return self.lowest + self.words.index(word)
        if word.isdecimal() and self.lowest <= int(word) <= self.highest:
            return int(word)
        names = f", or {self.words[0]} to {self.words[-1]}" if self.words else ""
        raise ValueError(f"the {self.name} {word!r} must be {self.lowest} to {self.highest}{names}")


_FIELDS = (
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day", 1, 31),
    _Field("month", 1, 12, _MONTHS),
    _Field("day_of_week", 0, 7, _WEEKDAYS),
)


@dataclass(frozen=True, slots=True)
class Cron:
    patterns: tuple[dict[str, str], ...]  # `CronTrigger`'s fields; a time may match any of them
    any_hour: bool  # the line is an interval, and keeps its pace through a clock change
    zone: tzinfo

    @classmethod
    def parse(cls, line: str, zone: tzinfo = UTC) -> Self:
        """Raises `ValueError`, in the operator's words."""
        line = line.strip().lower()
        texts = _SHORTHANDS.get(line, line).split()
        if len(texts) != len(_FIELDS):
            raise ValueError(
                'needs five fields (minute, hour, day, month, weekday), as in "0 9 * * mon-fri"'
            )
        values = {f.name: f.values(text) for f, text in zip(_FIELDS, texts, strict=True)}
        values["day_of_week"] = {(day - 1) % 7 for day in values["day_of_week"]}  # Monday is 0
        pattern = {name: ",".join(map(str, sorted(each))) for name, each in values.items()}
        patterns: tuple[dict[str, str], ...] = (pattern,)
        _, hour, day, _, weekday = texts
        if not day.startswith("*") and not weekday.startswith("*"):  # then either will do
            patterns = (pattern | {"day": "*"}, pattern | {"day_of_week": "*"})
        cron = cls(patterns, hour.startswith("*") or len(values["hour"]) == 24, zone)
        if cron.next_after(datetime(2000, 1, 1, tzinfo=UTC)) is None:
            raise ValueError("never fires, since that month has no such day")
        return cron

    def latest(self, earliest: datetime, now: datetime) -> datetime | None:
        """The last firing from `earliest` to `now`, both included."""
        start, span = now, timedelta(minutes=1)
        while True:  # backwards, so that a line which fires often is not walked through an outage
            start, span = max(earliest, start - span), span * 4
            firing = max(self.between(start, now), default=None)
            if firing or start == earliest:
                return firing

    def next_after(self, now: datetime) -> datetime | None:
        start = now + timedelta(microseconds=1)
        found = next(self.between(start, start + _LONGEST_WAIT), None)
        return found and min(self.between(start, found))

    def between(self, start: datetime, end: datetime) -> Iterator[datetime]:
        """In UTC, with both ends included. In order and distinct, except around a clock change."""
        earliest = start + min(self._offsets_near(start))
        latest = end + max(self._offsets_near(end))
        walls = heapq.merge(*(_walls(pattern, earliest, latest) for pattern in self.patterns))
        for wall, _ in itertools.groupby(walls):
            yield from (moment for moment in self._moments(wall) if start <= moment <= end)

    def _offsets_near(self, moment: datetime) -> list[timedelta]:
        days = (moment - _DAY, moment, moment + _DAY)
        return [day.astimezone(self.zone).utcoffset() or timedelta(0) for day in days]

    def _moments(self, wall: datetime) -> set[datetime]:
        """A clock change makes a reading come twice, or never. A set time fires once regardless."""
        first, second = (wall.replace(tzinfo=self.zone, fold=n).astimezone(UTC) for n in (0, 1))
        if not self.any_hour:
            return {first}
        return {first, second} if first <= second else set()


def _walls(pattern: dict[str, str], start: datetime, end: datetime) -> Iterator[datetime]:
    """Matching readings of a wall clock, labelled UTC."""
    from apscheduler.triggers.cron import CronTrigger

    trigger = CronTrigger(**pattern, timezone=UTC, end_date=end)
    wall = trigger.get_next_fire_time(None, start)
    while wall:
        yield wall
        wall = trigger.get_next_fire_time(None, wall + timedelta(seconds=1))
