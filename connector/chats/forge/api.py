"""Calls to a forge: one at a time, one try each, and every failure as a `ChatError`."""

import asyncio
import itertools
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import httpx

from connector.chats.forge.payloads import Repo, User, id_of, parse
from connector.chats.forge.settings import ForgeSettings
from connector.chats.forge.writing import Kind
from connector.ports import ChatError, Clock, Refused, SignInRefused, Throttled, Unavailable, http

_TIMEOUT = 30.0  # seconds without a byte
_DEADLINE = 150.0  # seconds for a whole call
_READINGS = 4


class Unreachable(Unavailable):
    """The whole server is away."""


class Declined(Refused):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Missing(Declined):
    """It is deleted, or hidden from the bot. The forge does not say which."""


@dataclass(frozen=True, slots=True)
class Page:
    content: Any
    has_next: bool = False

    @property
    def rows(self) -> list[object]:
        if not isinstance(self.content, list | None):  # Gitea writes some empty lists as null
            raise Unavailable("the server's answer makes no sense: it is not a list")
        return self.content or []


def timestamp(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


class Api(ABC):
    name: str
    page_size: Mapping[str, int]  # the query that asks for the largest page
    diff_comments: str  # their path in a repository
    headers: Mapping[str, str] = {}

    def __init__(self, settings: ForgeSettings, clock: Clock) -> None:
        self.settings = settings
        self.clock = clock
        self.server_time: datetime | None = None  # of the latest response
        self.on_response: Callable[[], None] = lambda: None
        self._client: httpx.AsyncClient | None = None
        self._one_at_a_time = asyncio.Lock()
        self._me: User | None = None

    @abstractmethod
    async def user(self, user_id: str) -> User | None: ...

    def path_of(self, repo: Repo, message_id: str) -> str:
        """Where an opening text or a comment is edited and reacted to."""
        kind, _, number = message_id.partition(":")
        folder = {Kind.OPENING: "issues", Kind.DIFF_COMMENT: self.diff_comments}
        return f"{repo.path}/{folder.get(Kind(kind), 'issues/comments')}/{number}"

    async def user_named(self, login: str) -> User | None:
        try:
            return parse(User, await self.get(f"users/{login}"))
        except Missing:
            return None

    async def me(self) -> User:
        if self._me is None:
            try:
                self._me = parse(User, await self.get("user"))
            except Missing:
                where = self.settings.api_url
                raise SignInRefused(f"{self.name} is not at {where}: correct the address") from None
            except Refused as error:
                raise SignInRefused(str(error)) from None
        return self._me

    async def get(self, path: str, **query: Any) -> Any:
        return (await self.page(path, query)).content

    async def page(self, path: str, query: Mapping[str, Any]) -> Page:
        return self._page_of(await self.request("GET", path, params=query))

    async def pages(self, path: str, **query: Any) -> AsyncIterator[Page]:
        # We count the pages ourselves: a `Link` may name another host, which must get no token.
        for number in itertools.count(1):
            page = await self.page(path, {**query, **self.page_size, "page": number})
            yield page
            if not (page.has_next and page.rows):
                return

    async def rows(self, path: str, **query: Any) -> list[object]:
        """Read a whole list, again if need be, until it is sure that no row slipped between pages.

        When a row is deleted meanwhile the later ones move up, and one may be on neither page.
        """
        earlier: dict[str, object] | None = None
        for _ in range(_READINGS):
            pages = [page async for page in self.pages(path, **query)]
            if len(pages) == 1:
                return pages[0].rows
            rows = {id_of(row): row for page in pages for row in page.rows}
            if earlier is not None and earlier.keys() <= rows.keys():
                return list(rows.values())
            earlier = rows
        raise Unavailable("a list keeps changing while it is read")

    async def write(self, method: str, path: str, **content: Any) -> Any:
        response = await self.request(method, path, **content)
        return self._page_of(response).content if response.content else None

    async def request(self, method: str, path: str, **how: Any) -> httpx.Response:
        url = httpx.URL(f"{self.settings.api_url}/").join(path)
        async with self.streaming(method, url, **how) as response:
            await response.aread()
        # A renamed repository redirects. A write must not follow: it would turn into a read.
        if response.next_request and method == "GET" and self._is_ours(response.next_request.url):
            async with self.streaming(method, response.next_request.url) as response:
                await response.aread()
        if not response.is_success and response.status_code != httpx.codes.NOT_MODIFIED:
            raise self._error_for(response)
        return response

    @asynccontextmanager
    async def streaming(
        self, method: str, url: httpx.URL | str, **how: Any
    ) -> AsyncIterator[httpx.Response]:
        try:
            async with self._one_at_a_time, self.clock.timeout(_DEADLINE):
                self._before_call()
                async with self._connected().stream(method, url, **how) as response:
                    self.server_time = http.server_time(response.headers) or self.server_time
                    self.on_response()
                    yield response
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise Unreachable(f"cannot reach {self.name}: {error or 'it timed out'}") from None
        except (httpx.HTTPError, TimeoutError) as error:
            raise Unavailable(f"{self.name} did not answer ({type(error).__name__})") from None

    async def reconnect(self) -> None:
        """Let go of the connections, and of who we are: the bot may have been renamed."""
        async with self._one_at_a_time:
            self._me = None
            await self.aclose()

    async def aclose(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.aclose()

    def _before_call(self) -> None:  # noqa: B027
        """Raise if no call may be made just now."""

    def _connected(self) -> httpx.AsyncClient:
        if self._client is None:
            url, token = self.settings.api_url, self.settings.token.get_secret_value()
            headers = {"Authorization": f"Bearer {token}", "User-Agent": http.USER_AGENT}
            self._client = httpx.AsyncClient(
                headers=headers | dict(self.headers),
                timeout=_TIMEOUT,
                # A transport of our own takes no proxy from the environment.
                transport=httpx.AsyncHTTPTransport() if http.skips_proxy(url) else None,
            )
        return self._client

    def _is_ours(self, url: httpx.URL) -> bool:
        return str(url).startswith(f"{httpx.URL(self.settings.api_url)}/")

    def _page_of(self, response: httpx.Response) -> Page:
        try:
            return Page(response.json(), "next" in response.links)
        except (ValueError, RecursionError):
            where = self.settings.api_url
            raise Unavailable(f"{where} did not answer in JSON: is it {self.name}?") from None

    def _error_for(self, response: httpx.Response) -> ChatError:
        status = response.status_code
        said = f"{self.name} answered {status} {self._reason(response)}"
        if status == 401:
            return SignInRefused(f"{self.name} does not accept the token: make a new one")
        if status == 429:
            return Throttled(said, http.retry_after(response.headers))
        if status in (404, 410):
            return Missing(said, status)
        if response.is_client_error and status != 408:
            return Declined(said, status)
        return Unavailable(said, http.retry_after(response.headers))

    def _reason(self, response: httpx.Response) -> str:
        """The forge's own explanation. A proxy's page of HTML is none."""
        with suppress(ValueError, AttributeError, KeyError, TypeError, RecursionError):
            body = response.json()
            details = (e.get("message") for e in body.get("errors") or () if isinstance(e, dict))
            said = ": ".join(filter(None, [body["message"], *details]))
            return f"({' '.join(said.split())[:300] or response.reason_phrase})"
        return f"({response.reason_phrase})"
