"""Discord's ids. Each starts with the time when it was made, so ids order events."""

from datetime import UTC, datetime, timedelta

PATTERN = r"[0-9]{15,20}"

_EPOCH = datetime(2015, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_TIME_SHIFT = 22


def at(moment: datetime) -> int:
    """Return the lowest id of that millisecond."""
    return max((moment - _EPOCH) // _MILLISECOND, 0) << _TIME_SHIFT


def time_of(snowflake: int) -> datetime:
    return _EPOCH + (snowflake >> _TIME_SHIFT) * _MILLISECOND


def earlier(snowflake: int, span: timedelta) -> int:
    return at(time_of(snowflake) - span)
