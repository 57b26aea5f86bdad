"""Calls as the bot's account: with its token, or with a login that is renewed when it expires."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar

import structlog

from connector.chats.matrix.events import Json, dig
from connector.chats.matrix.settings import MatrixSettings
from connector.chats.matrix.transport import Rejected, TokenRefused, Transport, path
from connector.ports import Notes, SignInRefused, Unavailable

log = structlog.get_logger()
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Login:
    user: str
    device: str  # empty for a token that has none, such as an application service's
    token: str = field(repr=False)


def required(answer: Json, key: str) -> str:
    if value := dig(answer, str, key):
        return value
    raise Unavailable(f"the homeserver's answer has no {key}")


def password_proof(user: str, password: str) -> Json:
    identifier = {"type": "m.id.user", "user": user}
    return {"type": "m.login.password", "identifier": identifier, "password": password}


async def log_in(transport: Transport, user: str, password: str, device: str | None) -> Login:
    """Log in on `device`, or else on a new one: some servers end a device's earlier login."""
    form = password_proof(user, password) | {
        "device_id": device or f"CONNECTOR-{secrets.token_hex(4).upper()}",
        "initial_device_display_name": "connector",
    }
    try:
        answer = await transport.call("POST", "v3/login", json=form)
    except Rejected as error:
        raise SignInRefused(
            f"cannot sign in as {user}: {error}; check `chat.matrix.user` and `password`"
        ) from error
    return Login(*(required(answer, key) for key in ("user_id", "device_id", "access_token")))


class Homeserver:
    def __init__(self, settings: MatrixSettings, notes: Notes) -> None:
        self.transport = Transport(settings.homeserver)
        self._settings = settings
        self._notes = notes
        self._login: Login | None = None
        self._signing_in = asyncio.Lock()

    async def login(self) -> Login:
        return self._login or await self._replace(None)

    async def me(self) -> str:
        return (await self.login()).user

    async def get(self, path: str, **query: str | int) -> Json:
        return await self.call("GET", path, query=query)

    async def get_or_none(self, path: str, **query: str | int) -> Json | None:
        try:
            return await self.get(path, **query)
        except Rejected as error:
            if error.code == "M_NOT_FOUND":
                return None
            raise

    async def account_data(self, kind: str) -> Json:
        return await self.get_or_none(await self._account_data_path(kind)) or {}

    async def set_account_data(self, kind: str, value: Json) -> None:
        await self.call("PUT", await self._account_data_path(kind), json=value)

    async def call(self, method: str, path: str, **options: Any) -> Json:
        return await self.with_token(
            lambda token: self.transport.call(method, path, token, **options)
        )

    async def with_token(self, request: Callable[[str], Awaitable[T]]) -> T:
        login = await self.login()
        try:
            return await request(login.token)
        except TokenRefused:
            if not self._has_password():
                raise
        return await request((await self._replace(login)).token)

    async def _account_data_path(self, kind: str) -> str:
        return path("v3/user/{}/account_data/{}", await self.me(), kind)

    def _has_password(self) -> bool:
        return bool(self._settings.user and self._settings.password)

    async def _replace(self, expired: Login | None) -> Login:
        """Get a new login. Servers allow very few, so simultaneous callers share one."""
        async with self._signing_in:
            if self._login is None or self._login is expired:
                known = None if expired else await self._known_login()
                self._login = known or await self._new_login()
            return self._login

    async def _known_login(self) -> Login | None:
        if self._settings.token:
            token = self._settings.token.get_secret_value()
            try:
                answer = await self.transport.call("GET", "v3/account/whoami", token)
                return Login(required(answer, "user_id"), dig(answer, str, "device_id"), token)
            except TokenRefused:
                if not self._has_password():
                    raise
        return await self._kept_login()

    async def _kept_login(self) -> Login | None:
        """Return the stored login, unless the settings now name another account or device."""
        kept = await self._notes.get("login")
        if not kept or kept["for"][:2] != self._account()[:2]:
            return None
        login = Login(**kept["login"])
        return login if self._settings.device in (None, login.device) else None

    async def _new_login(self) -> Login:
        user, password = self._settings.user, self._settings.password
        assert user and password
        # Transaction ids and encryption keys belong to a device, so we stay on ours.
        earlier = self._login or await self._kept_login()
        device = self._settings.device or (earlier.device if earlier else None)
        login = await log_in(self.transport, user, password.get_secret_value(), device)
        await self._notes.put("login", {"for": self._account(), "login": asdict(login)})
        log.info("signed in to Matrix", user=login.user, device=login.device)
        return login

    def _account(self) -> list[str | None]:
        return [self.transport.url, self._settings.user, self._settings.device]


async def password_login(
    homeserver: str, user: str, password: str, device: str | None = None
) -> str:
    """Sign in, and return the token."""
    async with aclosing(Transport(homeserver)) as transport:
        return (await log_in(transport, user, password, device)).token
