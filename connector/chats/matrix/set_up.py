"""What `connector init` asks about a Matrix account."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from typing import Any, TypeVar

from connector.chats.matrix import encryption
from connector.chats.matrix.homeserver import Homeserver, password_login
from connector.chats.matrix.settings import MatrixSettings
from connector.ports import Refused, Setup, http

T = TypeVar("T")

_FOREIGN_IDENTITY = """\
This account has an encryption identity already, from a chat client or an earlier installation.
Until it signs the bot's device, some clients will share no encrypted messages with the bot.
Give the account's recovery key, or type "reset" to replace the identity. After a reset, the
account's other devices, and whoever had verified it, must verify again."""


class _NoNotes:
    async def get(self, key: str) -> Any:
        return None

    async def put(self, key: str, value: Any) -> None:
        pass


class Questions:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._homeserver = self._password = ""
        self._user: str | None = None  # a second try offers it again
        self._token = "not-yet-asked"

    def run(self) -> None:
        self._setup.retrying(self._find_homeserver)
        self._setup.retrying(self._sign_in)
        if encryption.is_installed():
            self._setup.retrying(self._open_identity)

    def _find_homeserver(self) -> None:
        question = "The homeserver's address (such as matrix.example.org)"
        self._homeserver = http.with_scheme(self._setup.ask("homeserver", question))
        self._call(lambda server: server.transport.call("GET", "versions"))

    def _sign_in(self) -> None:
        setup, self._token = self._setup, "not-yet-asked"
        device = self._propose().device
        if "token" not in setup.given:
            question = 'The bot\'s user (such as @agent:example.org), or "token" to paste one'
            self._user = setup.ask("user", question, self._user)
        if "token" in setup.given or self._user == "token":
            self._token = setup.ask("token", "Access token", secret=True).strip()
        else:
            self._password = setup.ask("password", "Its password", secret=True)
            self._token = asyncio.run(
                password_login(self._homeserver, str(self._user), self._password, device)
            )
        for replaced_by_the_token in ("user", "password"):
            setup.given.pop(replaced_by_the_token, None)
        self._propose()
        setup.sign_in()

    def _open_identity(self) -> None:
        from connector.chats.matrix import cross_signing

        def check(key: str | None) -> None:
            self._call(lambda server: cross_signing.Identity(server, _NoNotes(), key).check())

        setup = self._setup
        if "recovery_key" not in setup.given:
            with suppress(Refused):
                check(None)
                return
            setup.say(_FOREIGN_IDENTITY)
        question = 'Recovery key, "reset", or nothing to go on unsigned'
        key = setup.ask("recovery_key", question, "", secret=True).strip()
        if key.lower() == "reset":
            password = self._password or setup.ask("password", "Its password", "", secret=True)
            key = self._call(lambda server: cross_signing.reset(server, password))
            setup.say("The identity was reset. Its new recovery key goes into the configuration.")
        if key:
            check(key)
            self._propose(recovery_key=key)

    def _propose(self, **more: str) -> MatrixSettings:
        settings: MatrixSettings = self._setup.propose(
            homeserver=self._homeserver, token=self._token, **more
        )
        return settings

    def _call(self, call: Callable[[Homeserver], Awaitable[T]]) -> T:
        async def called() -> T:
            server = Homeserver(self._propose(), _NoNotes())
            async with aclosing(server.transport):
                return await call(server)

        return asyncio.run(called())
