"""Keeps the ledger's record of what the chats call their channels. No mention waits for it."""

import asyncio
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NoReturn

import structlog

from connector import logs
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.tables import channels
from connector.pipeline.faults import as_chat_error
from connector.ports import Chat, ListsChannels

log = structlog.get_logger()

_TIMEOUT = 120.0  # seconds
_SHORTEST_PAUSE = 10.0  # between two lists, however many new channels turn up
_LONGEST_PAUSE = 3600.0  # so a new name shows within the hour


class ChannelList:
    def __init__(self, ledger: AsyncLedger, chats: Mapping[str, Chat]) -> None:
        self._ledger = ledger
        self._clock = ledger.clock
        self._chats = chats
        self._met: dict[str, set[str]] = {name: set() for name in chats}
        self._outdated = {name: asyncio.Event() for name in chats}

    def meet(self, chat: str, channel_ids: Collection[str]) -> None:
        """Have the chat asked again, in the background, if one of these channels is new."""
        if not self._met[chat].issuperset(channel_ids):
            self._met[chat].update(channel_ids)
            self._outdated[chat].set()

    async def run(self) -> None:
        logs.channel_names.update(await self._ledger.read(channels.every))
        async with asyncio.TaskGroup() as tasks:
            for name, chat in self._chats.items():
                if isinstance(chat, ListsChannels):
                    tasks.create_task(self._follow(name))

    async def _follow(self, name: str) -> NoReturn:
        while True:
            self._outdated[name].clear()
            if found := await self._ask(name):
                self._met[name].update(found)
                await self._ledger.write(channels.record, name, found)
                logs.channel_names.update(await self._ledger.read(channels.every))
            await self._clock.sleep(_SHORTEST_PAUSE)
            with suppress(TimeoutError):
                async with self._clock.timeout(_LONGEST_PAUSE):
                    await self._outdated[name].wait()

    async def _ask(self, name: str) -> Mapping[str, str]:
        chat = self._chats[name]  # a reload may have replaced it
        assert isinstance(chat, ListsChannels)
        try:
            async with self._clock.timeout(_TIMEOUT):
                return await chat.list_channels()
        except Exception as error:  # the feed reports a chat that is away
            log.debug("cannot list the channels", chat=name, why=str(as_chat_error(error)))
            self._met[name].clear()  # so that its next event brings another try
            return {}
