"""Runs a chat's `init` questions. Each credential is tried as soon as it is given."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import nullcontext, suppress
from typing import Any, TypeVar

from pydantic import SecretStr

from connector import plugins
from connector.clock import Clock
from connector.config import loading
from connector.errors import ConnectorError, UsageError
from connector.ledger.engine.ledger import Ledger
from connector.ports import Chat, ChatError, Finding, Inspects, ListsChannels, Person
from connector.ports.settings import ChatSettings
from connector.setup import report, trial
from connector.setup.draft import Draft
from connector.setup.interview import Interview

T = TypeVar("T")

_HAVE_FLAGS = ("homeserver", "user", "account")  # any other setting is given in a variable
_MOST_LISTED = 20  # channels


class SignIn:
    """Fills in the draft's chat. It is the `Setup` that a plug-in's questions get."""

    def __init__(
        self, draft: Draft, given: Mapping[str, Any], interview: Interview, clock: Clock
    ) -> None:
        self.given = dict(given)
        self.at_terminal = interview.at_terminal
        self.clock = clock
        self._draft = draft
        self._interview = interview
        self._plugin = plugins.chats.load(draft.chat)

    def run(self) -> None:
        with plugins.chats.blaming(self._draft.chat):
            if self._plugin.set_up:
                self._plugin.set_up(self)
            else:
                self.retrying(self._ask_for_what_is_required)
        report.show(self.check(), stderr=True)
        self._list_channels()

    def find_people(self, text: str) -> list[Person]:
        """Search by id or by name. In a chat that cannot be searched, any valid id is a person."""

        async def find(chat: Chat) -> list[Person]:
            if not isinstance(chat, Inspects):
                return [Person(text, text)] if self._plugin.person.matches(text) else []
            if person := await chat.person(text):
                return [person]
            bot = await chat.whoami()
            return [person for person in await chat.search_people(text) if person.id != bot.id]

        return self._call(find)

    def say(self, text: str) -> None:
        self._interview.say("\n".join(map(report.without_controls, text.split("\n"))))

    def ask(
        self, key: str, question: str, default: str | None = None, *, secret: bool = False
    ) -> str:
        variable = f"CONNECTOR_CHAT__{self._draft.chat}__{key}".upper()
        flag = f"--{key}" if key in _HAVE_FLAGS else f"the variable {variable}"
        given = str(self.given.pop(key, ""))
        given = given if secret else given.strip()
        return given or self._interview.ask(question, flag, default, secret=secret)

    def propose(self, **values: Any) -> ChatSettings:
        others = {key: value for key, value in self.given.items() if key not in values}
        self._draft.chat_settings = values | others
        return loading.load(self._draft.sources).chats[self._draft.chat]

    def sign_in(self) -> None:
        bot = self._draft.bot = self._call(lambda chat: chat.whoami())
        self._interview.say(report.printable(f"Signed in as {bot.name} ({bot.id})."))

    def check(self) -> list[Finding]:
        return self._call(trial.own_checks)

    def retrying(self, step: Callable[[], None]) -> None:
        while True:
            try:
                return step()
            except (ChatError, UsageError) as error:
                said = report.printable(str(error).split("\n", 1)[-1])  # without a heading
                if self.at_terminal:
                    self._interview.say(f"That did not work: {said}")
                    if self._interview.confirm("Try again?", default=True):
                        continue
                kind = UsageError if isinstance(error, UsageError) else ConnectorError
                raise kind(f"{said.rstrip('.')}. Nothing was written.") from None

    def _list_channels(self) -> None:
        async def listed(chat: Chat) -> Mapping[str, str] | None:
            return await chat.list_channels() if isinstance(chat, ListsChannels) else None

        with suppress(ChatError):  # the checks have said what is wrong
            if (channels := self._call(listed)) is not None:
                self._interview.say(report.printable(_where_the_bot_is(channels)))

    def _ask_for_what_is_required(self) -> None:
        answers = {
            key: self.ask(key, field.description or key, secret=field.annotation is SecretStr)
            for key, field in self._plugin.settings.model_fields.items()
            if field.is_required()
        }
        self.propose(**answers)

    def _call(self, question: Callable[[Any], Awaitable[T]]) -> T:
        """Ask the chat on a new connection, since a person may take minutes between two calls."""
        name, sources, clock = self._draft.chat, self._draft.sources, self.clock
        own, locations = loading.load(sources).chats[name], sources.locations()

        async def asked(ledger: Ledger | None) -> T:
            async with trial.trying_chat(name, own, clock, ledger, locations.state_dir) as chat:
                return await question(chat)

        with Ledger.open(locations.ledger, clock) if own.spends_login else nullcontext() as ledger:
            return asyncio.run(asked(ledger))


def _where_the_bot_is(channels: Mapping[str, str]) -> str:
    names = sorted(filter(None, channels.values()), key=str.casefold)[:_MOST_LISTED]
    if not names:
        return f"The bot is in no {'named ' if channels else ''}channel yet."
    others = len(channels) - len(names)
    return f"The bot is in: {'; '.join(names)}" + (f"; and {others} more" if others else "")
