"""What the chats call their channels. A name outlasts the bot's stay, for its old requests."""

from collections.abc import Mapping

from connector.ledger.engine.transaction import Tx
from connector.ledger.schema import storable
from connector.ledger.tables import notes
from connector.rules.ids import channel_id

_OWNER = "channel names"
_LONGEST = 80  # characters


def name(tx: Tx, chat: str, channel: str) -> str | None:
    stored: str | None = notes.get(tx, _OWNER, channel_id(chat, channel))
    return stored


def every(tx: Tx) -> dict[str, str]:
    """Map each "chat:channel" to its name."""
    return notes.every(tx, _OWNER)


def record(tx: Tx, chat: str, names: Mapping[str, str]) -> None:
    """Store the names that have changed, each as one short line: anyone may have typed it."""
    known = every(tx)
    for channel, given in names.items():
        key, line = channel_id(chat, channel), storable(" ".join(given.split())[:_LONGEST])
        if line != known.get(key, ""):
            notes.put(tx, _OWNER, key, line or None)
