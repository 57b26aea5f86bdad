"""`/metrics`. All of it is read from the ledger, so other processes' work counts too."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from connector.console.health import Health, Reading, judge
from connector.ledger.engine.transaction import Tx
from connector.reports import metrics
from connector.reports.status import Status, status_of
from connector.rules.request import Reason

if TYPE_CHECKING:
    from prometheus_client import Metric

_BUCKETS = (0.1, 0.5, 1, 5, 15, 30, 60, 120, 300, 900, 3600, 4 * 3600)


class Metrics:
    """Renders the metrics in Prometheus's text format. Not thread-safe."""

    def __init__(self) -> None:
        from prometheus_client import Histogram  # it costs memory, and many runs are never scraped

        self._latency = Histogram(
            "connector_answer_latency_seconds",
            "From a mention to its answer, in this run.",
            buckets=_BUCKETS,
            registry=None,
        )
        self._last_event = 0
        self._gauges: list[Metric] = []

    def scrape(self, tx: Tx, chats: Mapping[str, Reading]) -> bytes:
        from prometheus_client import generate_latest

        times, self._last_event = metrics.answer_times(tx, after=self._last_event)
        for seconds in times:
            self._latency.observe(seconds)
        self._gauges = [*_gauges(tx, status_of(tx, running=True), judge(tx, chats))]
        return generate_latest(self)

    def collect(self) -> "list[Metric]":
        return [*self._gauges, *self._latency.collect()]


def _gauges(tx: Tx, state: Status, health: Health) -> "Iterator[Metric]":
    from prometheus_client.core import GaugeMetricFamily

    reasons = {reason: state.reasons.get(reason, 0) for reason in Reason}
    lags = {
        feed.chat: (tx.now - (feed.polled_at or tx.run.started_at)).total_seconds()
        for feed in state.chats
    }
    yield _by("state", "requests", "Requests in the ledger.", state.counts.items())
    yield _by("reason", "requests_closed", "Closed requests in the ledger.", reasons.items())
    yield _by("chat", "feed_lag_seconds", "Since the chat's last good poll.", lags.items())
    for name, meaning, value in (
        ("healthy", "1 while /healthz answers 200.", not health.problems),
        ("on_hold", "1 during the operator's hold.", state.on_hold),
        ("outbox_unsent", "Posts that have yet to go out.", state.unsent),
        ("outbox_age_seconds", "Of the oldest unsent reply.", health.outbox_age.total_seconds()),
        ("spend_today_dollars", "What agents have cost since 00:00 UTC.", state.today.cost),
    ):
        yield GaugeMetricFamily(f"connector_{name}", meaning, value=value)


def _by(label: str, name: str, meaning: str, values: Iterable[tuple[str, float]]) -> "Metric":
    from prometheus_client.core import GaugeMetricFamily

    gauge = GaugeMetricFamily(f"connector_{name}", meaning, labels=[label])
    for key, value in values:
        gauge.add_metric([str(key)], value)
    return gauge
