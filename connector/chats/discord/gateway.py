"""Keeps a session with the gateway, for as long as there are sign-ins to spend on it."""

import asyncio
from collections.abc import Callable
from typing import Any, NoReturn

import structlog

from connector.chats.discord import snowflakes
from connector.chats.discord.api import Api
from connector.chats.discord.client import Client
from connector.chats.discord.events import EVENTS
from connector.chats.discord.payloads import GatewayInfo
from connector.chats.discord.settings import DiscordSettings
from connector.chats.discord.sign_ins import SignIns
from connector.ports import ChatError, Clock, SignInRefused, Unavailable, first_of

log = structlog.get_logger()

_FIRST_PAUSE, _LONGEST_PAUSE = 5.0, 180.0  # seconds between tries
_MOST_WAITING = 1_000  # events. Past that, a sweep reads the messages instead


class Gateway:
    def __init__(
        self,
        settings: DiscordSettings,
        api: Api,
        sign_ins: SignIns,
        clock: Clock,
        on_gap: Callable[[], None],
    ) -> None:
        """`on_gap` is called whenever events may have been missed."""
        self.events: asyncio.Queue[tuple[str, Any]] = asyncio.Queue(_MOST_WAITING)
        self.since: int | None = None  # when the present session began, as a snowflake
        self.newest = 0  # when it last brought a message
        self._settings = settings
        self._api = api
        self._sign_ins = sign_ins
        self._clock = clock
        self._on_gap = on_gap
        self._spent = asyncio.Event()
        self._pause = _FIRST_PAUSE

    async def run(self) -> NoReturn:
        """Raises only `SignInRefused`. Through any other trouble, the sweeps go on without it."""
        said = None
        while True:
            try:
                await self._connect()
            except* SignInRefused as refusals:
                raise first_of(refusals) from None
            except* ChatError as failures:
                why = str(first_of(failures))
                if self.since or why != said:
                    log.warning("polling Discord until its gateway is back", why=why)
                    self._on_gap()
                said, self.since = why, None
            pause, self._pause = self._pause, min(self._pause * 2, _LONGEST_PAUSE)
            await self._clock.sleep(pause)

    def replace(self) -> None:
        self._spent.set()

    async def _connect(self) -> NoReturn:
        url = await self._address()
        client = Client(
            self._settings,
            self._clock,
            events=["READY", *EVENTS],
            on_event=self._receive,
            before_sign_in=self._count_sign_in,
        )
        self._spent.clear()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(client.stay_connected(url))
            await self._spent.wait()
            raise Unavailable("a sweep found messages that the gateway did not bring")

    async def _address(self) -> str:
        """Ask where the gateway is. Raises `Unavailable` if there is no sign-in to spend."""
        gateway = await self._api.get(GatewayInfo, "/gateway/bot")
        if not await self._sign_ins.left(self._api.now(), gateway.session_start_limit.remaining):
            raise Unavailable("too many sign-ins lately; more could make Discord reset the token")
        if not self._settings.may_follow(gateway.url):
            raise Unavailable("the gateway's address is not one to trust with the token")
        return gateway.url

    async def _count_sign_in(self) -> None:
        await self._address()  # the library also signs in again by itself, so look each time
        await self._sign_ins.count(self._api.now())

    def _receive(self, name: str, data: Any) -> None:
        if name == "READY":
            if not self._settings.may_follow(data["resume_gateway_url"]):
                raise Unavailable("the gateway's address is not one to trust with the token")
            self.since, self._pause = snowflakes.at(self._api.now()), _FIRST_PAUSE
            self._on_gap()
        elif self.events.full():
            self._on_gap()
        else:
            self.events.put_nowait((name, data))
        if name == "MESSAGE_CREATE":
            self.newest = snowflakes.at(self._api.now())
