"""The settings that are in force in a long-lived process, and the agents that they opened."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any, NoReturn

from connector import logs
from connector.app import adapters, lifetime, preflight
from connector.clock import Clock
from connector.config import changes, loading
from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.pipeline.turns.runner import Resources, Runner
from connector.ports import Chat


@dataclass(frozen=True, slots=True)
class Proposal:
    """A changed configuration that has passed its checks."""

    settings: Settings
    take_a_restart: list[str]


class Live:
    def __init__(self, sources: Sources, settings: Settings, clock: Clock) -> None:
        self.sources = sources
        self.settings = settings
        self.secrets = settings.secrets()
        self._clock = clock
        self._replaced = asyncio.Event()

    async def propose(self) -> Proposal:
        """Read the configuration again and probe its sandbox, or raise `UsageError`."""
        read = loading.load(self.sources)
        # Even a token that must wait for a restart is a secret from now on.
        for secrets in (self.secrets, logs.hidden):
            secrets.add(read.secrets())
        settings, take_a_restart = changes.reloadable(self.settings, read)
        await preflight.require_sandbox(self.sources, settings, self._clock)
        return Proposal(settings, take_a_restart)

    def adopt(self, settings: Settings) -> None:
        adapters.warn_of_ignored(settings)
        self.settings = settings
        self._replaced.set()
        self._replaced = asyncio.Event()

    async def following(
        self,
        part: Callable[[Settings], object],
        job: Callable[[Settings], Coroutine[Any, Any, object]],
    ) -> NoReturn:
        """Run the job, and start it afresh whenever a reload changes that part of the settings."""
        while True:
            began_with = self.settings
            async with lifetime.beside(job(began_with)):
                while part(self.settings) == part(began_with):
                    await self._replaced.wait()


class Agents:
    """Opens the agents for each reload. The old ones stay open until their turns have ended."""

    def __init__(self, sources: Sources, clock: Clock, worker: str | None = None) -> None:
        self._sources = sources
        self._clock = clock
        self._worker = worker
        self._current = AsyncExitStack()
        self._retiring: set[asyncio.Task[None]] = set()

    async def start(self, settings: Settings, chats: Mapping[str, Chat]) -> Resources:
        await adapters.clear_leftovers(self._sources.locations().state_dir)
        return await self.open(settings, chats, self._current)

    async def open(
        self, settings: Settings, chats: Mapping[str, Chat], into: AsyncExitStack
    ) -> Resources:
        opening = adapters.open_resources(self._sources, settings, self._clock, chats, self._worker)
        return await into.enter_async_context(opening)

    def close_with_the_current(self, close: Callable[[], Awaitable[None]]) -> None:
        self._current.push_async_callback(close)

    def switch(self, runner: Runner, resources: Resources, opened: AsyncExitStack) -> None:
        """Give new turns the new resources, which `opened` will close."""
        old, self._current = self._current, opened
        retiring = asyncio.create_task(_close_after(runner.switch_to(resources), old))
        self._retiring.add(retiring)
        retiring.add_done_callback(self._retiring.discard)

    async def aclose(self) -> None:
        """Call this once the turns have ended."""
        await asyncio.gather(*self._retiring)
        await self._current.aclose()


async def _close_after(turns: set[asyncio.Task[Any]], opened: AsyncExitStack) -> None:
    async with opened:
        if turns:
            await asyncio.wait(turns)
