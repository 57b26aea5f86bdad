"""The fast lane: Action Cable pushes each row at once. Whatever it misses, a poll brings later."""

import json
from typing import Any

import aiohttp
import structlog
from tenacity import AsyncRetrying, retry_if_exception_type, wait_exponential, wait_random

from connector.chats.basecamp.api import Api
from connector.chats.basecamp.payloads import Garbled, Ticket
from connector.chats.basecamp.rows import Rows
from connector.chats.basecamp.sources import Source, place_of
from connector.ports import ChatError, Clock, Feed, Refused, Unavailable, http
from connector.ports.settings import is_loopback

log = structlog.get_logger()

# In seconds.
HANDSHAKE = 20
SILENCE = 7.5  # Basecamp pings every 3
LIFETIME = 3600  # a socket hears only the projects that the bot was in when it subscribed
LONGEST_WAIT = 60
STEADY = 30  # a socket that lasted this long ends a run of failures


class _Hopeless(Refused):
    """A refusal that every new socket would get too, so there is no use in retrying."""


class LiveStream:
    def __init__(self, api: Api, source: Source, rows: Rows, feed: Feed, clock: Clock) -> None:
        self._rows = rows
        self._api = api
        self._source = source
        self._feed = feed
        self._clock = clock

    async def run(self) -> None:
        """Keep a socket open. Never raises: polling goes on whatever happens here."""
        back_off = wait_exponential(multiplier=0.5, max=LONGEST_WAIT) + wait_random(0, 0.5)
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(Unavailable),
            wait=http.at_least_retry_after(back_off),
            sleep=self._clock.sleep,
        )
        try:
            while True:
                async for attempt in retrying:
                    with attempt:
                        await self._use_one_socket(attempt.retry_state.attempt_number)
        except _Hopeless as error:
            log.warning("basecamp's live stream is off; polling only", cause=str(error))

    async def _use_one_socket(self, attempt: int) -> None:
        """Read one socket to its end. One that breaks early counts as `Unavailable`."""
        started = self._clock.monotonic()
        try:
            await self._connect()
        except _Hopeless:
            raise
        except Exception as error:
            # Other errors' messages may quote the address, and that holds the ticket.
            cause = str(error) if isinstance(error, ChatError) else type(error).__name__
            report = log.warning if attempt == 3 else log.debug
            report("basecamp's live stream is down; polling goes on", cause=cause)
            asked = error.retry_after if isinstance(error, Unavailable) else None
            if asked or self._clock.monotonic() - started <= STEADY:
                raise Unavailable(cause, asked) from None

    async def _connect(self) -> None:
        ticket = await self._api.call(lambda a: a.event_feed.create_stream_ticket())
        url = Ticket.read(ticket).url
        if not url.startswith("wss://") and not is_loopback(url):
            raise _Hopeless("its address is not encrypted")
        headers = {"User-Agent": self._api.user_agent}
        async with aiohttp.ClientSession(headers=headers, trust_env=True) as session:
            async with self._clock.timeout(HANDSHAKE):
                socket = await session.ws_connect(url, protocols=["actioncable-v1-json"])
                await self._subscribe(socket)
            log.debug("basecamp's live stream is up")
            until = self._clock.monotonic() + LIFETIME
            while self._clock.monotonic() < until:
                async with self._clock.timeout(SILENCE):
                    frame = await _receive(socket)
                await self._store(frame)

    async def _subscribe(self, socket: "aiohttp.ClientWebSocketResponse[bool]") -> None:
        while (await _receive(socket)).get("type") != "welcome":
            pass
        inbox = {"inbox": True} if self._source.inbox else {}
        identifier = json.dumps({"channel": "EventsChannel", **inbox, **self._source.filters})
        await socket.send_json({"command": "subscribe", "identifier": identifier})
        while (frame := await _receive(socket)).get("type") != "confirm_subscription":
            await self._store(frame)

    async def _store(self, frame: dict[str, Any]) -> None:
        if "type" in frame:
            return
        try:
            row = self._source.read(frame.get("message"))
        except Garbled as error:
            await self._feed.report_skipped(*place_of(frame.get("message")), str(error))
            return
        if row.event.event_type in self._source.types and self._source.concerns_us(row):
            await self._rows.push(row)


async def _receive(socket: "aiohttp.ClientWebSocketResponse[bool]") -> dict[str, Any]:
    message = await socket.receive()
    if message.type is not aiohttp.WSMsgType.TEXT:
        raise Unavailable("the socket closed")
    match message.json():
        case {"type": "reject_subscription"}:
            raise _Hopeless("the subscription was rejected")
        case {"type": "disconnect", "reason": "invalid_event_stream_command"}:
            raise _Hopeless("the subscription was not understood")
        case {"type": "disconnect"} as frame:
            raise Unavailable(f"disconnected: {frame.get('reason')}")
        case dict() as frame:
            return frame
        case _:
            raise Garbled("a frame is not an object")
