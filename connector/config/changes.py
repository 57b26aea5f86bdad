"""Which of a changed configuration's settings a live process can take up."""

from connector.config.settings import Settings
from connector.ports.settings import ChatSettings

# These say where the ledger is, or were handed to something outside the process at its start.
_FIXED = ("state_dir", "database", "cluster", "supervise", "log_json")


def reloadable(old: Settings, new: Settings) -> tuple[Settings, list[str]]:
    """Return the settings to go on with, and the keys whose change takes a restart."""
    held_back = [key for key in _FIXED if getattr(old, key) != getattr(new, key)]
    held_back += [f"chat.{name}" for name in old.chats.keys() ^ new.chats.keys()]
    chats = {}
    for name, was in old.chats.items():
        wanted = new.chats.get(name, was)
        chats[name] = was.model_copy(update={key: getattr(wanted, key) for key in was.reloadable})
        held_back += [f"chat.{name}.{key}" for key in _differing(chats[name], wanted)]
    kept = {key: getattr(old, key) for key in _FIXED}
    schedule = tuple(each for each in new.schedule if each.channel.partition(":")[0] in chats)
    return new.model_copy(update=kept | {"chat": chats, "schedule": schedule}), sorted(held_back)


def changed(old: Settings, new: Settings) -> list[str]:
    """Name the top-level keys that differ."""
    keys = {key for key, value in new if key != "chat" and value != getattr(old, key)}
    chats = {f"chat.{name}" for name, own in old.chats.items() if _differing(own, new.chats[name])}
    return sorted(keys | chats)


def _differing(one: ChatSettings, other: ChatSettings) -> list[str]:
    return [key for key, value in one if value != getattr(other, key)]
