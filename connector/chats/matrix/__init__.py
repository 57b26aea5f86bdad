"""Matrix, over the client-server API.

In:   sync (the loop) → reader (events to messages), with invites and locked beside it
Out:  poster → content
Both: client: rooms, timeline, media, encryption → homeserver (sign-in) → transport (HTTP)
"""

from contextlib import aclosing
from pathlib import Path

from connector.chats.matrix.chat import MatrixChat
from connector.chats.matrix.client import Client
from connector.chats.matrix.homeserver import log_in
from connector.chats.matrix.transport import Transport
from connector.clock import Clock
from connector.config.matrix import DEVICE, MatrixSettings
from connector.ports import Chat, Notes


def open_chat(settings: MatrixSettings, *, notes: Notes, clock: Clock, folder: Path) -> Chat:
    return MatrixChat(Client(settings, notes, clock, folder))


async def password_login(homeserver: str, user: str, password: str) -> str:
    """A token for the connector's own device."""
    async with aclosing(Transport(homeserver)) as transport:
        return (await log_in(transport, user, password, DEVICE)).token
