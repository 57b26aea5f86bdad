"""How far the history has been read. All the times are snowflakes, so by Discord's clock."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Self

from connector.chats.discord import snowflakes
from connector.ports import Opaque

OVERLAP = timedelta(seconds=60)  # a message can reach the history a little after its id's time


@dataclass
class Checkpoint:
    since: int  # the first run. Nothing before it is ours to answer
    swept: int  # when the last whole sweep began
    # The same for each server, channel and direct chat, so that one can fall behind by itself.
    read: dict[str, int] = field(default_factory=dict)

    @classmethod
    def load(cls, stored: Opaque) -> Self:
        read = {key: int(value) for key, value in stored["read"].items()}
        return cls(int(stored["since"]), int(stored["swept"]), read)

    def dump(self) -> Opaque:
        """Store the ids as text: not every reader of JSON keeps 64 bits of a number."""
        read = {key: str(value) for key, value in self.read.items()}
        return {"since": str(self.since), "swept": str(self.swept), "read": read}

    def position(self, *keys: str) -> int:
        """Return how far the first of these that is known has been read."""
        return next((self.read[key] for key in keys if key in self.read), self.swept)

    def floor(self, *keys: str) -> int:
        """Return the id to go on reading after."""
        return max(self.since, snowflakes.earlier(self.position(*keys), OVERLAP))
