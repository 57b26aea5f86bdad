"""Durations, sizes and times, as people write and read them."""

import re
from datetime import UTC, datetime, timedelta

# As a due time: no clock is so wrong, or so far behind another host's, that this is yet to come.
AT_ONCE = datetime(1970, 1, 1, tzinfo=UTC)

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_BYTES = {"gib": 2**30, "gb": 10**9, "mib": 2**20, "mb": 10**6, "kib": 2**10, "kb": 10**3, "b": 1}
_NUMBER = r"\d{1,12}(?:\.\d+)?"
_LONGEST = timedelta(days=36500)  # so that any date we reckon with exists


def parse_duration(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    text = str(value).strip().lower()
    if re.fullmatch(_NUMBER, text):
        text += "s"
    term = rf"({_NUMBER}) *(ms|[dhms]) *"
    if not re.fullmatch(f"(?:{term})+", text):
        raise ValueError(f'{value!r} is not a duration; write "90s", "4h", "1h30m" or seconds')
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(term, text))
    if seconds > _LONGEST.total_seconds():
        raise ValueError(f'{value!r} is too long; the most is "{_LONGEST.days}d"')
    return timedelta(seconds=seconds)


def parse_size(value: object) -> int:
    found = re.fullmatch(rf"({_NUMBER}) *([kmg]i?b|b)?", str(value).strip().lower())
    if not found:
        raise ValueError(f'{value!r} is not a size; write "100kB", "25MB", "4GiB" or bytes')
    return int(float(found[1]) * _BYTES[found[2] or "b"])


def duration(span: timedelta) -> str:
    """Its two largest units, such as "1 h 30 min"."""
    rest, words = round(span.total_seconds()), []
    for unit, seconds in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1)):
        count, rest = divmod(rest, seconds)
        if count:
            words.append(f"{count} {unit}")
    return " ".join(words[:2]) or "0 s"


def size(count: int) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= scale:
            return f"{round(count / scale, 1):g} {unit}"
    return f"{count} bytes"


def iso(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
