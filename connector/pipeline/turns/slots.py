"""How many turns one process may run at once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

MOST_WAITING = 16  # each keeps its agent's process, and so its memory


class Slots:
    """A turn that waits for a person gives up its slot, and needs none to go on afterwards."""

    def __init__(self, concurrency: int, on_freed: Callable[[], None]) -> None:
        self.most = concurrency + MOST_WAITING
        self._concurrency = concurrency
        self._on_freed = on_freed
        self._waiting = 0

    def free(self, running: int) -> int:
        """How many more may start. `running` counts those that wait too."""
        return max(0, self._concurrency + min(self._waiting, MOST_WAITING) - running)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        self._waiting += 1
        self._on_freed()
        try:
            yield
        finally:
            self._waiting -= 1
