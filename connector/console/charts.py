"""Volume, waiting time and spend, as bars for a template to draw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from connector.ledger.engine.transaction import Tx
from connector.reports import metrics
from connector.reports.metrics import Period
from connector.rules.units import duration

# The width of one bar, and how many there are.
SPANS = {
    "24h": (timedelta(hours=1), 24),
    "7d": (timedelta(hours=6), 28),
    "30d": (timedelta(days=1), 30),
}
_A_MIDNIGHT = datetime(2000, 1, 1, tzinfo=UTC)
_LOWEST = 3.0  # percent, so that a small value still shows


@dataclass(frozen=True, slots=True)
class Bar:
    start: datetime
    label: str
    height: float  # percent of the highest
    marked: float  # the part of that height which stands for closed requests


@dataclass(frozen=True, slots=True)
class Chart:
    name: str
    title: str
    headline: str
    note: str
    peak: str
    bars: list[Bar]


@dataclass(frozen=True, slots=True)
class Charts:
    each: list[Chart]
    reach: int | None  # how many of the newest requests they cover, if not all


def draw(tx: Tx, span: str) -> Charts:
    step, count = SPANS[span]
    current = tx.now - (tx.now - _A_MIDNIGHT) % step
    trend = metrics.trend(tx, current - step * (count - 1), step, count)
    periods = trend.periods

    def chart(
        name: str,
        title: str,
        note: str,
        value: Callable[[Sequence[Period]], float],
        words: Callable[[float], str],
        marked: Callable[[Period], float] = lambda period: 0,
    ) -> Chart:
        values = [value([period]) for period in periods]
        peak = max(values)
        bars = []
        for period, own in zip(periods, values, strict=True):
            height = max(_LOWEST, 100 * own / peak) if own else 0
            bars.append(
                Bar(period.start, words(own), height, own and height * marked(period) / own)
            )
        return Chart(name, title, words(value(periods)), note, words(peak) if peak else "", bars)

    closed = f"{sum(period.closed for period in periods):,} closed"
    waits = "on average" if any(period.answered for period in periods) else "answered yet"
    each = [
        chart("volume", "Requests", closed, _volume, "{:,.0f}".format, lambda p: p.closed),
        chart("waiting", "Wait for an answer", waits, _mean_wait, _wait_in_words),
        chart("spend", "Spend", "in all", _cost, "${:,.2f}".format),
    ]
    return Charts(each, None if trend.whole else metrics.REACH)


def _volume(periods: Sequence[Period]) -> float:
    return sum(period.requests for period in periods)


def _mean_wait(periods: Sequence[Period]) -> float:
    answered = sum(period.answered for period in periods)
    return answered and sum(period.waited for period in periods) / answered


def _cost(periods: Sequence[Period]) -> float:
    return sum(period.cost for period in periods)


def _wait_in_words(seconds: float) -> str:
    if not seconds:
        return "None"
    return f"{seconds:.2g} s" if 0.001 < seconds < 10 else duration(timedelta(seconds=seconds))
