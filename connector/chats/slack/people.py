"""Names for ids. They are only for show, so a look-up never fails or holds up a message."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress

import structlog

from connector.chats.slack.api import Api, Declined, Json, pages, required
from connector.ports import ChatError, Clock, Person

log = structlog.get_logger()

MAX_NAMES = 10_000
LOOK_UPS_PER_MINUTE = 80  # Slack allows 100


def to_person(user: Json) -> Person:
    profile = user.get("profile") or {}
    name = profile.get("display_name") or user.get("real_name") or user.get("name")
    return Person(required(user, "id", str), str(name or user["id"]))


class People:
    def __init__(self, api: Api, clock: Clock) -> None:
        self._api = api
        self._clock = clock
        self._names: dict[str, str] = {}
        self._pending: dict[str, asyncio.Task[None]] = {}
        self._asked: set[str] = set()  # in this minute
        self._minute = 0.0

    async def names(self, ids: Iterable[str], timeout: float) -> Mapping[str, str]:
        """Return the names found within `timeout` seconds. Slower look-ups go on, for next time."""
        if (minute := self._clock.monotonic() // 60) != self._minute:
            self._minute, self._asked = minute, set()
        started = []
        for person_id in ids:
            if person_id in self._names or person_id in self._pending or person_id in self._asked:
                continue
            if len(self._asked) < LOOK_UPS_PER_MINUTE:
                self._asked.add(person_id)
                self._pending[person_id] = asyncio.create_task(self._learn(person_id))
                started.append(self._pending[person_id])
        if started:
            with suppress(TimeoutError):
                async with self._clock.timeout(timeout):
                    await asyncio.wait(started)
        return self._names

    async def person(self, person_id: str) -> Person | None:
        try:
            answer = await self._api.call("users.info", user=person_id)
        except Declined as error:
            if error.code in ("user_not_found", "user_not_visible"):
                return None
            raise
        return to_person(required(answer, "user", dict))

    async def search(self, name: str) -> list[Person]:
        wanted = name.strip().removeprefix("@").casefold()
        found = []
        async for user in pages(self._api.call, "users.list", "members"):
            person = to_person(user)
            known_as = f"{person.name}\n{user.get('real_name', '')}\n{user.get('name', '')}"
            if wanted in known_as.casefold() and not user.get("deleted") and not user.get("is_bot"):
                found.append(person)
        return found

    async def aclose(self) -> None:
        for task in self._pending.values():
            task.cancel()
        await asyncio.gather(*self._pending.values(), return_exceptions=True)

    async def _learn(self, person_id: str) -> None:
        try:
            person = await self.person(person_id)
        except ChatError as error:
            log.info("could not look up a name in Slack", person=person_id, cause=str(error))
        else:
            if len(self._names) >= MAX_NAMES:
                del self._names[next(iter(self._names))]
            self._names[person_id] = person.name if person else ""
        finally:
            del self._pending[person_id]
