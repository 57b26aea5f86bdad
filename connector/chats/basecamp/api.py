"""Calls through the SDK: one try each, with every failure turned into a `ChatError`."""

import json
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import TypeVar

from basecamp import (
    AsyncAccountClient,
    AsyncClient,
    AuthError,
    BasecampError,
    BucketMismatchError,
    Config,
    RecordingUnresolvedError,
    UsageError,
)

from connector.chats.basecamp.issuer import user_agent
from connector.chats.basecamp.payloads import Garbled, Member
from connector.chats.basecamp.settings import BasecampSettings
from connector.chats.basecamp.signin import SignIn
from connector.ports import ChatError, Refused, SignInRefused, Throttled, Unavailable, http

T = TypeVar("T")


class Rejected(Refused):
    """Basecamp said no. The SDK keeps only the status, so callers that can recover go by that."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Api:
    def __init__(self, settings: BasecampSettings, sign_in: SignIn, pause: http.Pause) -> None:
        self.user_agent = user_agent(settings)
        self._pause = pause
        self.sign_in = sign_in
        self._settings = settings
        self._client: AsyncClient | None = None
        self._me: Member | None = None

    async def call(self, request: Callable[[AsyncAccountClient], Awaitable[T]]) -> T:
        with self._pause.observed():
            return await self._call(request)

    async def _call(self, request: Callable[[AsyncAccountClient], Awaitable[T]]) -> T:
        # A request that met a 401 did nothing, so even a write can go again with a new token.
        for _ in range(2):
            token = await self.sign_in.token()
            try:
                return await request(self._account())
            except AuthError:
                self.sign_in.reject(token)
            except BasecampError as error:
                raise _translate(error) from None
            except (json.JSONDecodeError, RecursionError, UnicodeDecodeError):
                raise Garbled("Basecamp's answer is not JSON") from None
        raise SignInRefused(f"Basecamp refused the token; {self.sign_in.fix}")

    async def me(self) -> Member:
        if self._me is None:
            try:
                self._me = Member.read(await self.call(lambda a: a.people.my_profile()))
            except Rejected as error:
                raise self.shut_out(error) from None
        return self._me

    async def server_time(self) -> datetime | None:
        response = await self.call(lambda a: a.http.get(a.account_path("/my/profile.json")))
        return http.server_time(response.headers)

    def shut_out(self, error: Rejected) -> SignInRefused:
        """Make the error for a refused call that the whole adapter depends on."""
        return SignInRefused(
            f"{error}; check that account {self._settings.account} is active, that the bot "
            "belongs to it, and that the account has the event feed"
        )

    async def aclose(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.close()

    def _account(self) -> AsyncAccountClient:
        if self._client is None:
            self._client = AsyncClient(
                config=Config(base_url=self._settings.base_url, max_retries=1),
                auth=self.sign_in,
                user_agent=self.user_agent,
            )
        return self._client.for_account(self._settings.account)


def _translate(error: BasecampError) -> ChatError:
    status = error.http_status
    if isinstance(error, RecordingUnresolvedError | BucketMismatchError | UsageError):
        return Refused(f"Basecamp: {error}")
    if status is None:
        return Unavailable(f"cannot reach Basecamp: {error}")
    message = f"Basecamp answered HTTP {status}: {error}"
    if status == 429:
        return Throttled(message, error.retry_after)
    if status == 507 or (400 <= status < 500 and status != 408):  # 507: out of storage
        return Rejected(message, status)
    return Unavailable(message, error.retry_after)
