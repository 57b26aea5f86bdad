"""What the bot may do in a channel, worked out as Discord does. Its API does not say."""

from collections.abc import Collection, Iterable
from enum import Flag

from connector.chats.discord.payloads import FORUMS, STARTS_THREADS, VOICES, Channel, Role

_ADMINISTRATOR = 1 << 3
_CONNECT = 1 << 20


class Permission(Flag):
    """All that the bot needs, named as in a server's settings."""

    ADD_REACTIONS = 1 << 6
    VIEW_CHANNEL = 1 << 10
    SEND_MESSAGES = 1 << 11
    ATTACH_FILES = 1 << 15
    READ_MESSAGE_HISTORY = 1 << 16
    CREATE_PUBLIC_THREADS = 1 << 35
    SEND_MESSAGES_IN_THREADS = 1 << 38


ALL = ~Permission(0)


def granted(channel: Channel, roles: Iterable[Role], held: Collection[int], bot: int) -> Permission:
    """`held` are the ids of the bot's roles. The role @everyone has the server's own id."""
    bits = 0
    for role in roles:
        if role.id in held or role.id == channel.guild_id:
            bits |= role.permissions
    if bits & _ADMINISTRATOR:
        return ALL
    for level in ([channel.guild_id], held, [bot]):
        overwrites = [each for each in channel.permission_overwrites if each.id in level]
        for overwrite in overwrites:
            bits &= ~overwrite.deny
        for overwrite in overwrites:
            bits |= overwrite.allow
    shut_out = channel.type in VOICES and not bits & _CONNECT
    sees_it = bits & Permission.VIEW_CHANNEL.value and not shut_out
    return Permission(bits & ALL.value if sees_it else 0)


def needed(channel: Channel) -> Permission:
    if channel.type in STARTS_THREADS:
        return ALL
    if channel.type in FORUMS:
        return ALL & ~(Permission.CREATE_PUBLIC_THREADS | Permission.SEND_MESSAGES)
    return ALL & ~(Permission.CREATE_PUBLIC_THREADS | Permission.SEND_MESSAGES_IN_THREADS)


def in_words(permissions: Permission) -> str:
    names = (str(each.name).replace("_", " ").title() for each in permissions)
    return ", ".join(names).replace(" In ", " in ")


def invitation(application: int) -> str:
    query = f"client_id={application}&scope=bot&permissions={ALL.value}"
    return f"https://discord.com/oauth2/authorize?{query}"
