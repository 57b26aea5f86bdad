"""The local chat as a `World`."""

import tempfile
from contextlib import asynccontextmanager, closing
from pathlib import Path

from connector.chats.local.chat import LocalChat
from connector.clock import Clock
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.ledger import Ledger
from connector.ledger.tables import local
from connector.testing import BotPost, Said


class LocalWorld:
    name = local.CHAT
    channel = local.CHANNEL

    def __init__(self, ledger):
        self.settings = {}
        self.people = {"ana": "ana", "ben": "ben"}
        self._ledger = ledger

    def open_chat(self):
        return LocalChat(self._ledger)

    async def say(self, text, *, by="ana", thread=None, mention=True):
        said = await self._ledger.write(local.say, thread or local.new_thread(), by, text)
        return Said(self.channel, said.thread, str(said.id))

    async def posts(self):
        everything = await self._ledger.read(local.after, 0, 10**6)
        return [BotPost(said.thread, str(said.id), said.text) for said in everything if said.key]


@asynccontextmanager
async def local_world(where=None):
    with (
        tempfile.TemporaryDirectory() as folder,
        Ledger.open(where or Path(folder, "ledger.db"), Clock()) as ledger,
        closing(AsyncLedger(ledger)) as threaded,
    ):
        yield LocalWorld(threaded)
