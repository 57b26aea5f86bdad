"""Discord's HTTP API. Each write is one try, which discord.py's own client does not offer.

The calls go through aiohttp, which discord.py loads anyway. httpx would add 7 MB of memory.
"""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from enum import IntEnum
from typing import Any, TypeVar

import aiohttp
from pydantic import ValidationError

from connector.chats.discord.payloads import Payload
from connector.chats.discord.rate_limits import RateLimits, route
from connector.chats.discord.settings import DiscordSettings
from connector.ports import Clock, File, Refused, SignInRefused, TooLarge, Unavailable, http

P = TypeVar("P", bound=Payload)

BAD_TOKEN = "Discord refuses the token; reset it on the application's Bot page, and set the new one"

_USER_AGENT = "DiscordBot ({}, {})".format(*http.USER_AGENT.split("/"))  # the form Discord asks for
_TIMEOUT = aiohttp.ClientTimeout(connect=30, sock_read=30)  # seconds of silence


class Code(IntEnum):
    UNKNOWN_CHANNEL = 10003
    UNKNOWN_MESSAGE = 10008
    UNKNOWN_USER = 10013
    BLOCKED_BY_FIREWALL = 40333
    MISSING_ACCESS = 50001
    MISSING_PERMISSIONS = 50013
    THREAD_EXISTS = 160004


GONE = (Code.UNKNOWN_CHANNEL, Code.UNKNOWN_MESSAGE)


class Declined(Refused):
    """Discord understood the call, and said no."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


class Unreachable(Unavailable):
    """There was no answer at all, so the trouble is not with one channel."""


@contextmanager
def ignoring(*codes: int) -> Iterator[None]:
    try:
        yield
    except Declined as error:
        if error.code not in codes:
            raise


class Api:
    def __init__(self, settings: DiscordSettings, clock: Clock, limits: RateLimits) -> None:
        self._settings = settings
        self._clock = clock
        self._limits = limits
        self._session: aiohttp.ClientSession | None = None
        self._told_time: tuple[datetime, float] | None = None

    def now(self) -> datetime:
        """Estimate the time by Discord's clock, from its last answer. It errs on the early side."""
        if self._told_time is None:
            return self._clock.now()
        told, when = self._told_time
        return told + timedelta(seconds=self._clock.monotonic() - when)

    async def get(self, kind: type[P], path: str, **query: str | int) -> P:
        return _parsed(kind, await self.call("GET", path, query=query))

    async def get_all(self, kind: type[P], path: str, **query: str | int) -> list[P]:
        found = await self.call("GET", path, query=query)
        if not isinstance(found, list):
            raise Unavailable(f"Discord answered {route('GET', path)} with no list")
        return [_parsed(kind, each) for each in found]

    async def post(self, kind: type[P], path: str, body: Any, file: File | None = None) -> P:
        return _parsed(kind, await self.call("POST", path, body, file=file))

    async def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: dict[str, str | int] | None = None,
        file: File | None = None,
    ) -> Any:
        url = self._settings.base_url + path
        content: dict[str, Any] = {"data": _form(body, file)} if file else {"json": body}
        headers = {"Authorization": f"Bot {self._settings.token.get_secret_value()}"}
        await self._limits.take(method, path)
        with _reaching():
            async with self._http().request(
                method, url, params=query, headers=headers, allow_redirects=False, **content
            ) as response:
                answer = await response.read()
        self._limits.learn(method, path, response.headers)
        if told := http.server_time(response.headers):
            self._told_time = told, self._clock.monotonic()
        return self._result(method, path, response, answer)

    async def download(self, url: str, max_bytes: int) -> bytes:
        """Fetch an attachment. Its address is signed, so the token stays here."""
        if not self._settings.may_follow(url):
            raise Refused("the file's address is not one to trust")
        with _reaching():
            async with self._http().get(url, allow_redirects=False) as response:
                if (status := response.status) != 200:
                    kind = Unavailable if status == 429 or status >= 500 else Refused
                    raise kind(f"Discord's file server answered {status}")
                return await http.read_file(response, max_bytes)

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()

    def _http(self) -> aiohttp.ClientSession:
        self._session = self._session or aiohttp.ClientSession(
            headers={"User-Agent": _USER_AGENT}, timeout=_TIMEOUT, proxy=self._settings.proxy()
        )
        return self._session

    def _result(
        self, method: str, path: str, response: aiohttp.ClientResponse, answer: bytes
    ) -> Any:
        status, call = response.status, route(method, path)
        try:
            body = json.loads(answer)
        except (ValueError, RecursionError):
            body = None
        if status == 204 or (status < 300 and body is not None):
            return body
        error = body if isinstance(body, dict) else {}
        code = error.get("code")
        if status == 429:
            raise self._limits.exceeded(method, path, response.headers, error)
        if status == 413:
            raise TooLarge("the file is larger than this Discord server allows")
        # Only Discord's own errors have a code. A proxy's page says nothing about this call.
        if 400 <= status < 500 and isinstance(code, int) and code != Code.BLOCKED_BY_FIREWALL:
            if status == 401:
                raise SignInRefused(BAD_TOKEN)
            raise Declined(f"Discord refused {call}: {error.get('message')} ({code})", code)
        raise Unavailable(f"Discord answered {call} with {status}" + " and no JSON" * (not body))


def _form(body: Any, file: File) -> aiohttp.FormData:
    form = aiohttp.FormData(quote_fields=False)  # Discord does not undo percent-encoding
    form.add_field("payload_json", json.dumps(body))
    one_line = "".join(each if each.isprintable() else "_" for each in file.name)
    form.add_field("files[0]", io.BytesIO(file.content), filename=one_line)
    return form


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientError, TimeoutError) as error:
        raise Unreachable(f"cannot reach Discord: {str(error) or type(error).__name__}") from None


def _parsed(kind: type[P], raw: Any) -> P:
    try:
        return kind.model_validate(raw)
    except ValidationError:
        raise Unavailable(f"Discord's answer is no valid {kind.__name__}") from None
