"""What to call a channel, for people to read."""

from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import channels
from connector.rules.ids import channel_id


def name_of(tx: Tx, chat: str, channel: str) -> str:
    """Return the chat's name for the channel, or else the configuration's, or else its id.

    Two channels may have the same name, and it is anyone's text: escape it, and never key on it.
    """
    return channels.name(tx, chat, channel) or _as_configured(tx, chat, channel) or channel


def label(tx: Tx, chat: str, channel: str) -> str:
    """Give the name with the id."""
    name, key = name_of(tx, chat, channel), channel_id(chat, channel)
    return key if name == channel else f"{name} ({key})"


def every_name_of(tx: Tx, chat: str, channel: str) -> list[str]:
    """List all that someone may type for the channel, its id included."""
    configured = (key.removeprefix(f"{chat}:") for key in tx.policy.names_of(chat, channel))
    return [name_of(tx, chat, channel), *configured]


def _as_configured(tx: Tx, chat: str, channel: str) -> str | None:
    for key in tx.policy.names_of(chat, channel)[1:]:
        if (name := key.removeprefix(f"{chat}:")) not in tx.policy.channel_ids[key]:
            return name
    return None
