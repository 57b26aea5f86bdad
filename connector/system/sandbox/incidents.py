"""What the sandbox stopped during a turn, whichever of the turn's programs met it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from connector.rules.outcome import Failure, Held, HoldCause, Limit, Outcome, OverLimit

MOST_HOSTS = 10


@dataclass(slots=True)
class Incidents:
    refused: list[str] = field(default_factory=list)  # hosts, each "name:port"
    model_refused: str | None = None  # the refused host that was probably the model's
    memory_limit: int | None = None  # set once the turn has passed it

    def refuse(self, host: str) -> None:
        if host not in self.refused and len(self.refused) < MOST_HOSTS:
            self.refused.append(host)

    def judge(self, outcome: Outcome) -> Outcome:
        """Correct the agent's own account, which knows nothing of the sandbox."""
        if self.memory_limit is not None:
            return OverLimit(Limit.MEMORY, outcome.usage, self.memory_limit)
        is_held = isinstance(outcome, Held) and outcome.cause is not HoldCause.USAGE_LIMIT
        if is_held and self.model_refused:  # no wait and no new login would help
            return Failure(f"the sandbox refused {advice(self.model_refused)}", outcome.usage)
        return outcome


def advice(host: str) -> str:
    return f'{host}; to allow it, put hosts = ["{host}"] under [sandbox]'


_current: ContextVar[Incidents] = ContextVar("incidents")


@contextmanager
def collecting() -> Iterator[Incidents]:
    """Collect the incidents of every program started meanwhile, or by a task made meanwhile."""
    token = _current.set(incidents := Incidents())
    try:
        yield incidents
    finally:
        _current.reset(token)


def current() -> Incidents:
    return _current.get(Incidents())
