"""The Web API through the official client: one try per call, and failures in the port's words."""

import re
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from connector.chats.slack.settings import SlackSettings
from connector.ports import ChatError, Clock, Refused, SignInRefused, Throttled, Unavailable, http

Json = dict[str, Any]
Call = Callable[..., Awaitable[Json]]

PAGE = 200
DEFAULT_RETRY_AFTER = 30.0
REACTIONS_SCOPE = "reactions:read"

_BAD_TOKEN = {
    "account_inactive",
    "invalid_auth",
    "not_allowed_token_type",
    "not_authed",
    "token_expired",
    "token_revoked",
}
# Slack's lists of codes are open-ended. Giving up loses an answer and trying again only delays a
# notice, so a code is final only if it says that the call, its target or our rights are wrong.
_FINAL = re.compile(
    r"""
      (?: already | cannot | cant | invalid(?!_cursor) | is | missing | no | not | restricted
        | slack_connect | too_many | unknown(?!_error) )_.*
    | .*(?: _not_found | _not_visible | _not_supported | _not_granted | _denied | _disabled
        | _deleted | _locked | _closed | _restricted | _too_long | _too_large | _too_many
        | _mismatch | _limited_access | _file_type )
    """,
    re.VERBOSE,
)
# Without the scopes that these need, the bot can still answer, or still serve other channels.
_EXTRAS = ("conversations.", "files.", "reactions.", "users.info", "users.list")


class Declined(Refused):
    """A refusal with Slack's own code for it."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True, slots=True)
class Identity:
    """The bot, as `auth.test` describes it."""

    user_id: str
    bot_id: str = ""
    name: str = ""
    workspace_url: str = ""
    scopes: frozenset[str] | None = None  # None where Slack did not say

    @property
    def ids(self) -> frozenset[str]:
        """The ids by which it can be mentioned."""
        return frozenset(filter(None, (self.user_id, self.bot_id)))

    @property
    def is_interactive(self) -> bool:
        """Whether presses and reactions reach us.

        Slack does not say whether an app takes presses. Our manifest has asked for them for as
        long as it has had this scope.
        """
        return REACTIONS_SCOPE in (self.scopes or ())

    @classmethod
    def of(cls, answer: Json, scopes: str | None = None) -> "Identity":
        return cls(
            required(answer, "user_id", str),
            answer.get("bot_id") or "",
            answer.get("user") or "",
            answer.get("url") or "",
            frozenset(scopes.replace(",", " ").split()) if scopes else None,
        )


class Api:
    """Slack's Web API, over one pool of connections that opens at the first call."""

    def __init__(
        self, settings: SlackSettings, clock: Clock, pauses: dict[str, http.Pause] | None = None
    ) -> None:
        # Slack limits each method by itself.
        self._pauses = defaultdict(lambda: http.Pause(clock)) if pauses is None else pauses
        self._settings = settings
        self._clock = clock
        self._identity: Identity | None = None
        # The client's own retry posts twice when a connection drops after the request.
        self._client = AsyncWebClient(
            settings.bot_token.get_secret_value(), settings.base_url, retry_handlers=[]
        )
        # It also takes a proxy from the environment without regard to NO_PROXY.
        if self._client.proxy and http.skips_proxy(settings.base_url):
            self._client.proxy = None

    def with_new_connections(self) -> "Api":
        return Api(self._settings, self._clock, self._pauses)

    @property
    def session(self) -> aiohttp.ClientSession:
        """The shared HTTP session. It carries no credentials of its own."""
        if self._client.session is None:
            self._client.session = aiohttp.ClientSession(
                timeout=aiohttp.ClientTimeout(total=30), cookie_jar=aiohttp.DummyCookieJar()
            )
        return self._client.session

    @property
    def proxy(self) -> str | None:
        return self._client.proxy

    async def call(self, method: str, **arguments: Any) -> Json:
        return _body(await self._respond(method, arguments))

    async def identity(self) -> Identity:
        if self._identity is None:
            await self.time()
        assert self._identity
        return self._identity

    async def time(self) -> datetime:
        """Read Slack's clock, rounded down to the second. Ours may be minutes away from it."""
        response = await self._respond("auth.test", {})
        self._identity = Identity.of(_body(response), response.headers.get("X-OAuth-Scopes"))
        return http.server_time(response.headers) or self._clock.now()

    async def socket_url(self) -> str:
        """Ask for a socket's address. It works once, and is a secret."""
        token = self._settings.app_token.get_secret_value()
        return str(required(await self.call("apps.connections.open", app_token=token), "url", str))

    async def aclose(self) -> None:
        session, self._client.session = self._client.session, None
        if session:
            await session.close()

    async def _respond(self, method: str, arguments: Json) -> AsyncSlackResponse:
        with self._pauses[method].observed():
            return await self._request(method, arguments)

    async def _request(self, method: str, arguments: Json) -> AsyncSlackResponse:
        self._client.session = self.session
        request = getattr(self._client, method.replace(".", "_"))
        try:
            with reaching(method):
                response: AsyncSlackResponse = await request(**arguments)
        except SlackApiError as error:
            raise _failure(method, error.response) from None
        except (AttributeError, RecursionError, TypeError, ValueError) as error:
            # The client takes every body for a JSON object, and trips over any other.
            raise Unavailable(f"Slack's answer to {method} made no sense") from error
        return response


@contextmanager
def reaching(what: str) -> Iterator[None]:
    """Turn a network error into `Unavailable`, without its text, which may hold a secret."""
    try:
        yield
    except (aiohttp.ClientError, OSError) as error:
        raise Unavailable(f"could not reach Slack for {what} ({type(error).__name__})") from None


def required(answer: Json, key: str, kind: type) -> Any:
    if not isinstance(answer.get(key), kind):
        raise Unavailable(f"Slack's answer lacks `{key}`")
    return answer[key]


async def pages(call: Call, method: str, key: str, **arguments: Any) -> AsyncIterator[Json]:
    """Yield every item of a paged list. It ends with the cursor, not with a short page."""
    cursor = None
    while True:
        page = await call(method, limit=PAGE, cursor=cursor, **arguments)
        for item in required(page, key, list):
            if isinstance(item, dict):
                yield item
        match page.get("response_metadata"):
            case {"next_cursor": str(following)} if following:
                if following == cursor:
                    raise Unavailable(f"Slack keeps giving the same page of {method}")
                cursor = following
            case _:
                return


def http_failure(what: str, status: int, headers: Mapping[str, str]) -> Unavailable:
    if status != 429:
        return Unavailable(f"Slack gave no usable answer to {what} (HTTP {status})")
    wait = http.retry_after(headers)
    return Throttled(
        f"Slack is rate-limiting {what}", DEFAULT_RETRY_AFTER if wait is None else wait
    )


def _body(response: AsyncSlackResponse) -> Json:
    return response.data if isinstance(response.data, dict) else {}


def _failure(method: str, response: AsyncSlackResponse | aiohttp.ClientResponse) -> ChatError:
    if isinstance(response, aiohttp.ClientResponse):  # its body was broken JSON
        return http_failure(method, response.status, response.headers)
    body = _body(response)
    code = str(body.get("error") or "")[:100]
    if code in ("ratelimited", "rate_limited"):
        return http_failure(method, 429, response.headers)
    if not code or response.status_code == 429 or response.status_code >= 500:
        return http_failure(method, response.status_code, response.headers)
    if code == "message_limit_exceeded":
        return Throttled("Slack is limiting the messages of the whole workspace")
    if code not in _BAD_TOKEN and not _FINAL.fullmatch(code):
        return Unavailable(f"Slack failed at {method} ({code})")
    if method == "apps.connections.open":
        return SignInRefused(
            f"Slack refused the app token ({code}): switch Socket Mode on, and set"
            " chat.slack.app_token to an app-level token with connections:write"
        )
    if code in _BAD_TOKEN or method == "auth.test":
        return SignInRefused(
            f"Slack refused the bot token ({code}): set chat.slack.bot_token to the one on the"
            " app's OAuth & Permissions page"
        )
    if code == "missing_scope":
        advice = (
            f"the Slack app lacks the scope {body.get('needed') or 'for ' + method}:"
            " add it under OAuth & Permissions and reinstall the app"
        )
        return Declined(advice, code) if method.startswith(_EXTRAS) else SignInRefused(advice)
    return Declined(f"Slack refused {method} ({code})", code)
