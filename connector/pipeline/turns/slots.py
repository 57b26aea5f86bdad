"""How many turns one process may run at once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

MOST_WAITING = 16  # each keeps its agent's process, and so its memory
NO_LIMIT = 1_000_000  # for a loop whose own limit could not follow a reload: `Slots` is the limit


class Slots:
    """A turn that waits for a person gives up its slot, and needs none to go on afterwards."""

    def __init__(self, concurrency: int, on_freed: Callable[[], None]) -> None:
        self.concurrency = concurrency
        self.closed = False  # the process is about to stop
        self._on_freed = on_freed
        self._waiting = 0

    def free(self, running: int) -> int:
        """How many more may start. `running` counts those that wait too."""
        free = self.concurrency + min(self._waiting, MOST_WAITING) - running
        return 0 if self.closed else max(0, free)

    def close(self) -> None:
        self.closed = True

    @contextmanager
    def waiting(self) -> Iterator[None]:
        self._waiting += 1
        self._on_freed()
        try:
            yield
        finally:
            self._waiting -= 1
