"""`init`'s questions about a remote chat. Each credential is tried as soon as it is given."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import nullcontext
from typing import Any, TypeVar

from connector.clock import Clock
from connector.config import loading
from connector.config.basecamp import BasecampSettings
from connector.errors import ConnectorError, UsageError
from connector.ledger.store import Ledger
from connector.ports import ChatError, Inspects, Person, SignInRefused
from connector.setup import report, trial
from connector.setup.draft import Draft
from connector.setup.interview import Interview

T = TypeVar("T")

_CREDENTIALS = (
    *("homeserver", "user", "password", "token", "bot_token", "app_token"),
    *("client_id", "client_secret", "refresh_token"),
)


class SignIn:
    """Fills in the draft's chat. `given` is what flags and variables have said already."""

    def __init__(
        self, draft: Draft, given: Mapping[str, Any], interview: Interview, clock: Clock
    ) -> None:
        self._draft = draft
        self._given = {key: value for key, value in given.items() if key in _CREDENTIALS}
        self._others = {key: value for key, value in given.items() if key not in _CREDENTIALS}
        self._interview = interview
        self._clock = clock

    def run(self) -> Person:
        """Returns the bot."""
        steps = {"matrix": self._matrix, "slack": self._slack, "basecamp": self._basecamp}
        steps[self._draft.chat]()
        report.show(self.call(lambda chat: chat.check()), stderr=True)
        return self.call(lambda chat: chat.whoami())

    def call(self, question: Callable[[Inspects], Awaitable[T]]) -> T:
        """On a connection of its own, since a person may take minutes between two."""
        name, sources, clock = self._draft.chat, self._draft.sources, self._clock
        own, places = loading.load(sources).chats[name], sources.places()

        async def asked(ledger: Ledger | None) -> T:
            async with trial.inspecting(name, own, clock, ledger, places.state_dir) as chat:
                return await question(chat)

        keeps = trial.spends_its_login(own)
        with Ledger.open(places.ledger, clock) if keeps else nullcontext() as ledger:
            return asyncio.run(asked(ledger))

    def _matrix(self) -> None:
        from connector.chats.matrix import password_login

        homeserver = user = None

        def step() -> None:
            nonlocal homeserver, user
            homeserver = self._get("homeserver", "Homeserver", "--homeserver", homeserver)
            homeserver = homeserver if "://" in homeserver else f"https://{homeserver}"
            self._set(homeserver=homeserver, token="unknown")
            if "token" not in self._given:
                user = self._get("user", 'The bot\'s user, or "token" to paste one', "--user", user)
            if "token" in self._given or user == "token":
                token = self._secret("token", "Access token")
            else:
                password = self._secret("password", "Its password")
                token = asyncio.run(password_login(homeserver, str(user), password))
            self._set(homeserver=homeserver, token=token)
            self._greet()

        self._until_it_works(step)

    def _slack(self) -> None:
        from connector.chats.slack import manifest

        if self._interview.at_terminal and "bot_token" not in self._given:
            self._interview.say(
                "\nAt https://api.slack.com/apps, create an app from this manifest and install it."
                f"\n\n{manifest()}"
            )

        def bot_token() -> None:
            token = self._secret("bot_token", "Bot token (xoxb-, under OAuth & Permissions)")
            self._set(bot_token=token, app_token="unknown")
            self._greet()

        def app_token() -> None:
            where = "xapp-, under Basic Information, with connections:write"
            token = self._secret("app_token", f"App-level token ({where})")
            self._set(bot_token=self._draft.chat_settings["bot_token"], app_token=token)
            for finding in self.call(lambda chat: chat.check()):
                if finding.check == "app token" and not finding.ok:
                    raise SignInRefused(finding.detail)

        self._until_it_works(bot_token)
        self._until_it_works(app_token)

    def _basecamp(self) -> None:
        def step() -> None:
            if self._given:
                given, self._given = self._given, {}
                account = self._others.get("account") or self._interview.ask(
                    "Account (the first number in any Basecamp address)", "--account"
                )
                self._set(account=account, **given)
            else:
                self._approve_agent()
            self._greet()

        self._until_it_works(step)

    def _approve_agent(self) -> None:
        from connector.chats.basecamp import connect_agent

        def show(link: str, code: str) -> None:
            self._interview.say(
                f"\nOpen {report.printable(link)} and approve the code {report.printable(code)}."
                "\nWaiting for that…"
            )

        self._set(account=1, token="unknown")
        settings = loading.load(self._draft.sources).chats["basecamp"]
        assert isinstance(settings, BasecampSettings)
        login = asyncio.run(connect_agent(settings.issuer, show, self._clock))
        self._set(
            account=login.account, client_id=login.client_id, client_secret=login.client_secret
        )

    def _until_it_works(self, step: Callable[[], None]) -> None:
        while True:
            try:
                return step()
            except (ChatError, UsageError) as error:
                said = report.printable(str(error).split("\n", 1)[-1])  # without a heading
                if self._interview.at_terminal:
                    self._interview.say(f"That did not work: {said}")
                    if self._interview.confirm("Try again?", default=True):
                        continue
                kind = UsageError if isinstance(error, UsageError) else ConnectorError
                raise kind(f"{said.rstrip('.')}. Nothing was written.") from None

    def _get(self, key: str, question: str, flag: str, default: str | None) -> str:
        """What was given is used once, so a second try asks."""
        given = str(self._given.pop(key, "")).strip()
        return given or self._interview.ask(question, flag, default)

    def _secret(self, key: str, question: str) -> str:
        variable = f"the variable CONNECTOR_CHAT__{self._draft.chat.upper()}__{key.upper()}"
        secret = self._given.pop(key, "") or self._interview.ask(question, variable, secret=True)
        return str(secret) if key == "password" else str(secret).strip()

    def _set(self, **values: Any) -> None:
        """Raises `UsageError` for a value that no configuration could hold."""
        others = {key: value for key, value in self._others.items() if key not in values}
        self._draft.chat_settings = values | others
        loading.load(self._draft.sources)

    def _greet(self) -> None:
        bot = self.call(lambda chat: chat.whoami())
        self._interview.say(report.printable(f"Signed in as {bot.name} ({bot.id})."))
