"""discord.py, cut down to its gateway connection: heartbeats, compression and resuming."""

import asyncio
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

import discord
from discord.gateway import DiscordWebSocket, KeepAliveHandler
from discord.http import Route
from yarl import URL

from connector.chats.discord.api import BAD_TOKEN
from connector.chats.discord.checks import NO_INTENT
from connector.chats.discord.settings import DiscordSettings
from connector.ports import ChatError, Clock, SignInRefused, Unavailable, first_of

_INTENTS = discord.Intents(guilds=True, messages=True, reactions=True, message_content=True)
_REFUSALS = {4004: BAD_TOKEN, 4014: NO_INTENT}  # by the socket's close code
_LOGIN_TIMEOUT, _CLOSE_TIMEOUT = 30.0, 2.0  # seconds
_BETWEEN_SIGN_INS = 5.0  # seconds, as Discord asks
_DROPS_PER_MINUTE = 10

discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False  # we have no use for voice


class Client(discord.Client):
    def __init__(
        self,
        settings: DiscordSettings,
        clock: Clock,
        *,
        events: Collection[str],
        on_event: Callable[[str, Any], None],
        before_sign_in: Callable[[], Awaitable[None]],
    ) -> None:
        super().__init__(intents=_INTENTS, proxy=settings.proxy())
        self._settings = settings
        self._clock = clock
        self._before_sign_in = before_sign_in
        self._drops: deque[float] = deque(maxlen=_DROPS_PER_MINUTE)
        self._unsteady = asyncio.Event()
        # The library's own readers would cache every server, and end the connection at any event
        # that they do not understand. No public option turns them off.
        self._connection.parsers = {name: partial(on_event, name) for name in events}

    async def stay_connected(self, url: str) -> NoReturn:
        """Receive events until the session cannot go on, and raise a `ChatError` that says why."""
        # The library keeps both addresses in globals, and never asks the API for the second.
        Route.BASE, DiscordWebSocket.DEFAULT_GATEWAY = self._settings.base_url, URL(url)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._fail_if_unsteady())
                async with self._clock.timeout(_LOGIN_TIMEOUT):
                    await self.login(self._settings.token.get_secret_value())
                await self.connect(reconnect=False)  # it still resumes where Discord allows that
                raise Unavailable("the gateway closed the connection")
        except Exception as error:
            raise _as_chat_error(first_of(error)) from None
        finally:
            await self._shut_down()

    async def before_identify_hook(self, shard_id: int | None, *, initial: bool = False) -> None:
        if not initial:
            await self._clock.sleep(_BETWEEN_SIGN_INS)
        await self._before_sign_in()

    async def on_disconnect(self) -> None:
        """Watch for a loop: the library reconnects at once, however often it is dropped."""
        self._drops.append(self._clock.monotonic())
        if len(self._drops) == _DROPS_PER_MINUTE and self._drops[-1] - self._drops[0] < 60:
            self._unsteady.set()

    async def _shut_down(self) -> None:
        # The library would wait 30 s for a dead socket to say goodbye.
        with suppress(TimeoutError):
            async with self._clock.timeout(_CLOSE_TIMEOUT):
                await self.close()
        await self.http.close()
        # It also forgets the heartbeat thread of a socket that had yet to sign in.
        for thread in threading.enumerate():
            if isinstance(thread, KeepAliveHandler) and thread.ws._connection is self._connection:
                thread.stop()

    async def _fail_if_unsteady(self) -> NoReturn:
        await self._unsteady.wait()
        raise Unavailable("the gateway keeps dropping the connection")


def _as_chat_error(error: BaseException) -> ChatError:
    if isinstance(error, ChatError):
        return error
    if isinstance(error, discord.ConnectionClosed) and error.code in _REFUSALS:
        return SignInRefused(_REFUSALS[error.code])
    return Unavailable(f"lost the gateway ({type(error).__name__}: {str(error)[:200]})")
