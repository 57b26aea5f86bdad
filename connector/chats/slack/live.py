"""Socket Mode: keeps one socket open, and acknowledges each event once it is stored.

The SDK's socket client hides why it was disconnected and closes one socket before it opens the
next, so this speaks the few frames itself.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import aiohttp
import structlog
from tenacity import AsyncRetrying, retry_if_exception_type, wait_chain, wait_exponential, wait_none

from connector.chats.slack.api import Api, Json, reaching
from connector.ports import Clock, SignInRefused, Unavailable, http

log = structlog.get_logger()

PING_INTERVAL = 30.0
HELLO_TIMEOUT = 10.0
LONGEST_PAUSE = 60.0
MAX_UNSTORED = 500


@dataclass(eq=False)
class Connection:
    socket: aiohttp.ClientWebSocketResponse
    spent: asyncio.Event = field(default_factory=asyncio.Event)  # set when it must be replaced


class Live:
    def __init__(
        self,
        api: Api,
        clock: Clock,
        store: Callable[[list[Any]], Awaitable[None]],
        on_gap: Callable[[], None],
    ) -> None:
        """`store` commits the payloads of events. `on_gap` hears that some may have been lost."""
        self.connection: Connection | None = None
        self.refusal: SignInRefused | None = None  # why we gave up
        self._api = api
        self._clock = clock
        self._store = store
        self._on_gap = on_gap
        self._reader: asyncio.Task[None] | None = None
        self._down = False
        self._envelopes: asyncio.Queue[tuple[Connection, Json]] = asyncio.Queue(MAX_UNSTORED)

    async def run(self) -> None:
        # The first new try comes at once, and later ones after 1, 2, 4… seconds.
        back_off = wait_chain(wait_none(), wait_exponential(multiplier=0.5, max=LONGEST_PAUSE))
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(Unavailable),
            wait=http.at_least_retry_after(back_off),
            sleep=self._clock.sleep,
        )
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._store_and_acknowledge())
            try:
                while not self.refusal:
                    await retrying(self._use_one_socket, tasks)
            except SignInRefused as refusal:
                self.refusal = refusal
            self._on_gap()

    async def _use_one_socket(self, tasks: asyncio.TaskGroup) -> None:
        """Open a socket and wait for its end. One that ends early counts as `Unavailable`."""
        began = self._clock.monotonic()
        try:
            self.connection = await self._connect(ours=2 if self._reader else 1)
        except Unavailable as error:
            if not self._down:
                log.warning("Slack's socket is down; sweeps go on", cause=str(error))
                self._on_gap()
            self._down = True
            raise
        self._down = False
        if self._reader:
            self._reader.cancel()  # only now, so that events always have somewhere to go
        self._reader = tasks.create_task(self._read(self.connection))
        self._on_gap()
        await self.connection.spent.wait()
        self.connection = None
        if not self.refusal and self._clock.monotonic() - began <= LONGEST_PAUSE:
            raise Unavailable("the socket ended early")

    async def _connect(self, ours: int) -> Connection:
        url = await self._api.socket_url()
        with reaching("its socket"):
            socket = await self._api.session.ws_connect(
                url,
                proxy=self._api.proxy,
                heartbeat=PING_INTERVAL,
                timeout=aiohttp.ClientWSTimeout(ws_close=1.0),
            )
            try:
                hello = _decode(await socket.receive(HELLO_TIMEOUT))
                if hello.get("type") != "hello":
                    raise _disconnection(hello.get("reason"))
            except BaseException:
                await socket.close()
                raise
        if isinstance(count := hello.get("num_connections"), int) and count > ours:
            log.warning(
                "another program may be using this Slack app; what it takes waits for a sweep",
                sockets=count,
            )
        return Connection(socket)

    async def _read(self, connection: Connection) -> None:
        try:
            async for message in connection.socket:
                frame = _decode(message)
                if frame.get("type") == "disconnect":
                    cause = _disconnection(frame.get("reason"))
                    log.info("replacing Slack's socket", cause=str(cause))
                    if isinstance(cause, SignInRefused):
                        self.refusal = cause
                    connection.spent.set()
                elif "envelope_id" in frame:
                    await self._envelopes.put((connection, frame))
                else:
                    log.warning("skipped a frame from Slack", type=frame.get("type"))
        except (aiohttp.ClientError, OSError) as error:  # answering a ping can fail
            log.info("Slack's socket broke", cause=type(error).__name__)
        finally:
            connection.spent.set()
            await connection.socket.close()

    async def _store_and_acknowledge(self) -> None:
        """Store what is waiting in one commit, so that a burst is acknowledged within 3 s."""
        while True:
            batch = [await self._envelopes.get()]
            batch += [self._envelopes.get_nowait() for _ in range(self._envelopes.qsize())]
            await self._store([envelope.get("payload") for _, envelope in batch])
            for connection, envelope in batch:
                # Slack sends again what it does not hear about, and repeats are harmless.
                with suppress(aiohttp.ClientError, OSError):
                    await connection.socket.send_json({"envelope_id": envelope["envelope_id"]})


def _decode(message: aiohttp.WSMessage) -> Json:
    with suppress(ValueError, RecursionError):
        if message.type is aiohttp.WSMsgType.TEXT and isinstance(
            frame := json.loads(message.data), dict
        ):
            return frame
    return {}


def _disconnection(reason: object) -> SignInRefused | Unavailable:
    if reason == "link_disabled":
        return SignInRefused("Socket Mode is off for the Slack app: switch it on in its settings")
    return Unavailable(f"Slack ended the socket ({reason or 'no reason given'})")
