"""Discord's HTTP API. Each call is one try, which discord.py's own client does not offer."""

import json
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from enum import IntEnum
from functools import cache
from typing import Any, TypeVar

import httpx
from pydantic import ValidationError

from connector.chats.discord.payloads import Payload
from connector.chats.discord.rate_limits import RateLimits, route
from connector.chats.discord.settings import DiscordSettings
from connector.ports import Clock, File, Refused, SignInRefused, TooLarge, Unavailable, http

P = TypeVar("P", bound=Payload)

BAD_TOKEN = "Discord refuses the token; reset it on the application's Bot page, and set the new one"

_USER_AGENT = "DiscordBot ({}, {})".format(*http.USER_AGENT.split("/"))  # the form Discord asks for
_TIMEOUT = 30.0  # seconds of silence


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
        self._client: httpx.AsyncClient | None = None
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
        content: dict[str, Any] = {"json": body}
        if file:
            content = {
                "data": {"payload_json": json.dumps(body)},
                "files": {"files[0]": (file.name, file.content)},
            }
        headers = {"Authorization": f"Bot {self._settings.token.get_secret_value()}"}
        await self._limits.take(method, path)
        with _reaching():
            response = await self._http().request(
                method, self._settings.base_url + path, params=query, headers=headers, **content
            )
        self._limits.learn(method, path, response.headers)
        if told := http.server_time(response.headers):
            self._told_time = told, self._clock.monotonic()
        return self._result(method, path, response)

    async def download(self, url: str, max_bytes: int) -> bytes:
        """Fetch an attachment. Its address is signed, so the token stays here."""
        if not self._settings.may_follow(url):
            raise Refused("the file's address is not one to trust")
        with _reaching():
            async with self._http().stream("GET", url) as response:
                if (status := response.status_code) != 200:
                    kind = Unavailable if status == 429 or status >= 500 else Refused
                    raise kind(f"Discord's file server answered {status}")
                content = bytearray()
                async for chunk in response.aiter_bytes():
                    content += chunk
                    http.check_size(len(content), max_bytes)
        return bytes(content)

    async def aclose(self) -> None:
        if self._client:
            await self._client.aclose()

    def _http(self) -> httpx.AsyncClient:
        self._client = self._client or httpx.AsyncClient(
            headers={"User-Agent": _USER_AGENT},
            timeout=_TIMEOUT,
            verify=_certificates(),
            trust_env=not http.skips_proxy(self._settings.base_url),
        )
        return self._client

    def _result(self, method: str, path: str, response: httpx.Response) -> Any:
        status, call = response.status_code, route(method, path)
        try:
            body = response.json()
        except (ValueError, RecursionError):
            body = None
        if status == 204 or (response.is_success and body is not None):
            return body
        error = body if isinstance(body, dict) else {}
        code = error.get("code")
        if status == 429:
            raise self._limits.exceeded(method, path, response.headers, error)
        if status == 413:
            raise TooLarge("the file is larger than this Discord server allows")
        # Only Discord's own errors have a code. A proxy's page says nothing about this call.
        if response.is_client_error and isinstance(code, int) and code != Code.BLOCKED_BY_FIREWALL:
            if status == 401:
                raise SignInRefused(BAD_TOKEN)
            raise Declined(f"Discord refused {call}: {error.get('message')} ({code})", code)
        raise Unavailable(f"Discord answered {call} with {status}" + " and no JSON" * (not body))


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except httpx.RequestError as error:
        raise Unreachable(f"cannot reach Discord: {str(error) or type(error).__name__}") from None


def _parsed(kind: type[P], raw: Any) -> P:
    try:
        return kind.model_validate(raw)
    except ValidationError:
        raise Unavailable(f"Discord's answer is no valid {kind.__name__}") from None
