"""HTTP to a homeserver: one try each, with every failure turned into a `ChatError`."""

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import quote, urlencode
from urllib.request import getproxies

import aiohttp
from yarl import URL

from connector.chats.matrix.events import Json, dig
from connector.ports import (
    ChatError,
    Refused,
    SignInRefused,
    Throttled,
    TooLarge,
    Unavailable,
    http,
)

LONG_POLL = 25  # seconds
_TIMEOUT = aiohttp.ClientTimeout(total=600, sock_connect=10, sock_read=LONG_POLL + 30)
_ACCOUNT_ERRORS = {
    "M_CONSENT_NOT_GIVEN",
    "M_RESOURCE_LIMIT_EXCEEDED",
    "M_USER_DEACTIVATED",
    "M_USER_LOCKED",
    "M_USER_SUSPENDED",
}


class Rejected(Refused):
    """The homeserver itself said no, rather than a proxy in front of it."""

    def __init__(self, message: str, status: int, answer: Json) -> None:
        super().__init__(message)
        self.status = status
        self.answer = answer
        self.code = dig(answer, str, "errcode")


class TokenRefused(SignInRefused):
    pass


def path(template: str, *ids: str) -> str:
    return template.format(*(quote(part, safe="") for part in ids))


class Transport:
    def __init__(self, url: str) -> None:
        self.url = str(URL(url)).rstrip("/")
        self._session: aiohttp.ClientSession | None = None
        self._retired: aiohttp.ClientSession | None = None

    @asynccontextmanager
    async def open(
        self,
        method: str,
        path: str,
        token: str | None = None,
        *,
        query: Mapping[str, str | int] | None = None,
        headers: Mapping[str, str] | None = None,
        **options: Any,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Make a request and yield its response. A relative `path` is under /_matrix/client."""
        target = path if path.startswith("/") else f"/_matrix/client/{path}"
        url = URL(f"{self.url}{target}?{urlencode(query or {})}", encoded=True)
        headers = {**(headers or {}), **({"Authorization": f"Bearer {token}"} if token else {})}
        self._session = self._session or self._connect()
        try:
            # Media may be served from elsewhere, and the token stays behind. A write is never
            # redirected: it might carry a password.
            async with self._session.request(
                method, url, headers=headers, allow_redirects=method == "GET", **options
            ) as response:
                if response.status != 200:
                    raise self._failure(response, _parse(await response.read()) or {})
                yield response
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = str(error) or "it did not answer in time"
            raise Unavailable(f"cannot reach {self.url}: {cause}") from error

    async def call(self, method: str, path: str, token: str | None = None, **options: Any) -> Json:
        async with self.open(method, path, token, **options) as response:
            answer = _parse(await response.read())
        if answer is None:
            raise self._not_matrix(response)
        return answer

    async def reconnect(self) -> None:
        """Use new connections from here on, and let requests under way finish on the old."""
        stale, self._retired, self._session = self._retired, self._session, None
        if stale:
            await stale.close()

    async def aclose(self) -> None:
        for session in (self._session, self._retired):
            if session:
                await session.close()
        self._session = self._retired = None

    def _connect(self) -> aiohttp.ClientSession:
        # aiohttp's own `trust_env` would look these up again, in a thread, for every request.
        proxy = None if http.skips_proxy(self.url) else getproxies().get(URL(self.url).scheme)
        return aiohttp.ClientSession(timeout=_TIMEOUT, proxy=proxy)

    def _failure(self, response: aiohttp.ClientResponse, answer: Json) -> ChatError:
        status, code = response.status, dig(answer, str, "errcode")
        said = f"{dig(answer, str, 'error')[:200]} ({code or status})".strip()
        if status == 429:
            return Throttled("the homeserver's rate limit was reached", _wait(response, answer))
        if status == 413:
            return TooLarge(f"the homeserver takes nothing this large: {said}")
        if status >= 500 or status == 408:
            return Unavailable(f"{self.url} failed: {said}", _wait(response, answer))
        if code in _ACCOUNT_ERRORS:
            return SignInRefused(f"the bot's account is blocked: {said}; ask the server's admin")
        if code in ("M_UNKNOWN_TOKEN", "M_MISSING_TOKEN"):
            return TokenRefused(
                f"the homeserver refused the token: {said}; set a new `chat.matrix.token`,"
                " or `user` and `password`"
            )
        if code or "flows" in answer:  # the latter asks for the password to be typed again
            return Rejected(f"the homeserver refused: {said}", status, answer)
        return self._not_matrix(response)

    def _not_matrix(self, response: aiohttp.ClientResponse) -> Unavailable:
        # A proxy's 403 or 404 page says nothing about the room or the token.
        return Unavailable(
            f"{self.url} did not answer as a Matrix homeserver (HTTP {response.status});"
            " if this lasts, check the address (`chat.matrix.homeserver`)"
        )


def _parse(body: bytes) -> Json | None:
    try:
        answer = json.loads(body)
    except (ValueError, RecursionError):
        return None
    return answer if isinstance(answer, dict) else None


def _wait(response: aiohttp.ClientResponse, answer: Json) -> float | None:
    if milliseconds := dig(answer, int, "retry_after_ms"):
        return milliseconds / 1000
    return http.retry_after(response.headers)
