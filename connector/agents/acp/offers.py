"""What a session offers: its models and its commands."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import suppress

from acp import schema

from connector.ports import Clock

COMMANDS_SECONDS = 10  # the list comes by itself, soon after the session opens


class Offers:
    def __init__(self) -> None:
        self.models: list[str] = []
        self._commands: list[str] = []
        self._listed = asyncio.Event()

    def note_options(self, options: Iterable[object] | None) -> None:
        for each in options or ():
            if isinstance(each, schema.SessionConfigOptionSelect) and each.id == "model":
                self.models = [*_values(each.options)]

    def note_commands(self, update: schema.AvailableCommandsUpdate) -> None:
        self._commands = [each.name for each in update.available_commands]
        self._listed.set()

    async def has_command(self, name: str, clock: Clock) -> bool:
        with suppress(TimeoutError):
            async with clock.timeout(COMMANDS_SECONDS):
                await self._listed.wait()
        return name in self._commands


def _values(
    choices: Iterable[schema.SessionConfigSelectOption | schema.SessionConfigSelectGroup],
) -> Iterator[str]:
    for each in choices:
        if isinstance(each, schema.SessionConfigSelectGroup):
            yield from _values(each.options)
        else:
            yield each.value
