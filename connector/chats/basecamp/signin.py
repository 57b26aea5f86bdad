"""The three ways to hold an access token: given as it is, minted by an agent, or refreshed."""

import asyncio
import fcntl
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

from connector.chats.basecamp.issuer import Declined, post_form
from connector.chats.basecamp.payloads import Payload
from connector.chats.basecamp.settings import BasecampSettings
from connector.ports import Clock, Notes, SignInRefused

RENEW_EARLY = 300  # seconds
READ_ONLY = "this sign-in may only read; run `connector init`, and approve full access"
PUBLIC_CLIENT = "basecamp-cli"  # what Basecamp's device login for people is issued to


class _Reply(Payload):
    access_token: str
    expires_in: float = 3600
    scope: str | None = None
    resource: str | None = None
    refresh_token: str | None = None


class Grant(Payload):
    """An access token with its renewal time. A bot user's is stored in the notes in this form."""

    access_token: str
    renew_at: float | None = None  # Unix time, which goes on while the machine sleeps
    scope: str | None = None
    resource: str | None = None
    refresh_token: str | None = None


class SignIn(ABC):
    fix: str  # what the operator should do when Basecamp refuses it

    def __init__(self, settings: BasecampSettings, clock: Clock) -> None:
        self._settings = settings
        self._clock = clock
        self._grant: Grant | None = None
        self._rejected: str | None = None
        self._renewal: asyncio.Task[Grant] | None = None

    @property
    def read_only(self) -> bool:
        return self._grant is not None and self._grant.scope == "read"

    async def token(self) -> str:
        if self._grant and self._is_usable(self._grant):
            return self._grant.access_token
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew())
        # All callers share one renewal, and none can cut it short: the old token may be spent.
        self._grant = await asyncio.shield(self._renewal)
        return self._grant.access_token

    def reject(self, token: str) -> None:
        if self._grant and self._grant.access_token == token:
            self._rejected = token

    async def authenticate(self, headers: dict[str, str]) -> None:
        """Add the token to the headers. The SDK calls this before each request."""
        headers["Authorization"] = f"Bearer {await self.token()}"

    async def aclose(self) -> None:
        if self._renewal:
            await asyncio.gather(self._renewal, return_exceptions=True)

    @abstractmethod
    async def _renew(self) -> Grant: ...

    def _is_usable(self, grant: Grant) -> bool:
        due = grant.renew_at is not None and grant.renew_at <= self._clock.now().timestamp()
        return not due and grant.access_token != self._rejected

    async def _request(self, path: str, form: Mapping[str, str | None]) -> Grant:
        secret = self._settings.client_secret
        form = {
            "client_id": self._settings.client_id or PUBLIC_CLIENT,
            "client_secret": secret.get_secret_value() if secret else None,
            **form,
        }
        try:
            reply = _Reply.read(await post_form(self._settings.issuer + path, form, self._settings))
        except Declined as error:
            if str(error) == "invalid_scope":
                raise SignInRefused(READ_ONLY) from None
            raise SignInRefused(f"Basecamp refused the sign-in ({error}); {self.fix}") from None
        life = reply.expires_in - min(RENEW_EARLY, reply.expires_in / 2)
        return Grant(
            access_token=reply.access_token,
            renew_at=self._clock.now().timestamp() + life,
            scope=reply.scope,
            resource=reply.resource or form.get("resource"),
            refresh_token=reply.refresh_token or form.get("refresh_token"),
        )


class PlainToken(SignIn):
    fix = "put a new one in `chat.basecamp.token` and restart"

    async def _renew(self) -> Grant:
        assert self._settings.token
        return Grant(access_token=self._settings.token.get_secret_value())


class AgentSecret(SignIn):
    fix = "connect the agent again with `connector init` and restart"

    async def _renew(self) -> Grant:
        resource = self._grant.resource if self._grant else None
        # Asked for no scope, Basecamp grants the least.
        form = {"grant_type": "client_credentials", "scope": "full", "resource": resource}
        return await self._request("/oauth/tokens", form)


class RefreshToken(SignIn):
    """A bot user's sign-in. A refresh may replace the token, so the latest is kept in notes."""

    fix = "sign the bot in again with `connector init` and restart"

    def __init__(self, settings: BasecampSettings, clock: Clock, notes: Notes, folder: Path):
        super().__init__(settings, clock)
        assert settings.refresh_token
        self._configured = settings.refresh_token.get_secret_value()
        # Keyed by the configured token, so that configuring a new one ignores the stored login.
        self._key = "login:" + hashlib.sha256(self._configured.encode()).hexdigest()[:16]
        self._notes = notes
        self._folder = folder
        self._unsaved: Grant | None = None

    async def _renew(self) -> Grant:
        # `doctor` may run beside `run`. Under the lock, the later one finds the other's result.
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self._folder / "basecamp-login.lock").open("w") as lock:
            await asyncio.to_thread(fcntl.flock, lock, fcntl.LOCK_EX)
            grant = self._unsaved or await self._stored()
            if grant is None or not self._is_usable(grant):
                grant = self._unsaved = await self._refresh(grant)
            if self._unsaved:
                await self._notes.put(self._key, grant.model_dump())
                self._unsaved = None
            return grant

    async def _stored(self) -> Grant | None:
        note = await self._notes.get(self._key)
        return Grant.read(note) if note else None

    async def _refresh(self, last: Grant | None) -> Grant:
        form = {"refresh_token": last.refresh_token if last else self._configured}
        if self._settings.uses_launchpad:
            return await self._request("/authorization/token", {"type": "refresh", **form})
        resource = last.resource if last else f"urn:bc:account:{self._settings.account}"
        return await self._request(
            "/oauth/tokens", {"grant_type": "refresh_token", "resource": resource, **form}
        )


def sign_in(settings: BasecampSettings, notes: Notes, clock: Clock, folder: Path) -> SignIn:
    if settings.token:
        return PlainToken(settings, clock)
    if settings.refresh_token:
        return RefreshToken(settings, clock, notes, folder)
    return AgentSecret(settings, clock)
