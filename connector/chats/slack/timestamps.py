"""A `ts` is both a message's id and its time, to the microsecond. A float would round it."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)


def from_ts(ts: str) -> datetime:
    return _EPOCH + int(Decimal(ts).scaleb(6)) * _MICROSECOND


def to_ts(moment: datetime) -> str:
    seconds, fraction = divmod(max((moment - _EPOCH) // _MICROSECOND, 0), 1_000_000)
    return f"{seconds}.{fraction:06d}"
