"""What reading and posting share."""

from pathlib import Path

from connector.chats.matrix.channels import Channels
from connector.chats.matrix.encryption import Encryption
from connector.chats.matrix.homeserver import Homeserver
from connector.chats.matrix.media import Media
from connector.chats.matrix.rooms import Rooms
from connector.chats.matrix.settings import MatrixSettings
from connector.chats.matrix.timeline import Timeline
from connector.ports import Clock, Notes


class Client:
    def __init__(self, settings: MatrixSettings, notes: Notes, clock: Clock, folder: Path) -> None:
        self.settings = settings
        self.notes = notes
        self.clock = clock
        self.server = Homeserver(settings, notes)
        self.rooms = Rooms(self.server)
        self.channels = Channels(self.server, notes, settings.channels)
        self.timeline = Timeline(self.server)
        self.encryption = Encryption(self.server, settings, notes, clock, folder)
        self.media = Media(self.server, self.encryption)

    async def aclose(self) -> None:
        self.encryption.close()
        await self.server.transport.aclose()
