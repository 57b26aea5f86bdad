"""The conversations that the bot is in, and what the configuration's names stand for."""

from collections.abc import Iterable, Mapping

from connector.chats.slack.api import Api, Call, pages

# Each kind of conversation, and how the names of its scopes begin.
_KINDS = {"public_channel": "channels", "private_channel": "groups", "im": "im", "mpim": "mpim"}


async def joined_channels(api: Api, call: Call) -> dict[str, str]:
    """Map the id of each conversation that the bot is in to its name. A direct chat has none."""
    kinds = await _readable_kinds(api)
    found = pages(call, "users.conversations", "channels", types=kinds, exclude_archived=True)
    return {str(each["id"]): str(each.get("name") or "") async for each in found if "id" in each}


def resolve(names: Iterable[str], joined: Mapping[str, str]) -> dict[str, str]:
    """Map each id or `#name` to the id of a joined conversation. Leave out what matches none."""
    ids = {f"#{name.casefold()}": channel for channel, name in joined.items() if name}
    ids |= {channel.casefold(): channel for channel in joined}
    found = {name: ids.get(name.casefold()) or ids.get(f"#{name.casefold()}") for name in names}
    return {name: channel for name, channel in found.items() if channel}


async def _readable_kinds(api: Api) -> str:
    """List the kinds that the token may read. Asking for another fails the whole list."""
    scopes = (await api.identity()).scopes or frozenset()
    granted = [kind for kind, x in _KINDS.items() if {f"{x}:read", f"{x}:history"} <= scopes]
    return ",".join(granted or _KINDS)
