"""From the logins that people write to the ids that we report."""

from collections.abc import Sequence
from contextlib import suppress

from connector.chats.forge.api import Api
from connector.ports import Refused

_MOST_NAMES = 10  # in one message
_FRESH_FOR = 600.0  # seconds: a login that is given up can be taken by someone else at once


class People:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._ids: dict[str, str | None] = {}
        self._expires = 0.0

    async def ids_of(self, logins: Sequence[str]) -> tuple[str, ...]:
        if (now := self._api.clock.monotonic()) >= self._expires:
            self._ids, self._expires = {}, now + _FRESH_FOR
        for login in logins[:_MOST_NAMES]:
            if login not in self._ids and login.isascii() and len(login) <= 100:
                with suppress(Refused):
                    user = await self._api.user_named(login)
                    self._ids[login] = str(user.id) if user else None
        return tuple(filter(None, map(self._ids.get, logins)))
