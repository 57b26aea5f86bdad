"""Trying a chat or an agent outside a run, leaving nothing behind."""

import os
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from connector import plugins
from connector.agents import open_agent
from connector.app.adapters import launcher_for, open_chat
from connector.clock import Clock
from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.errors import UsageError
from connector.ledger.engine.ledger import Ledger
from connector.ledger.tables import notes
from connector.pipeline.faults import as_chat_error
from connector.ports import Chat, ChatContext, Checks, Finding, Unavailable
from connector.ports.settings import AgentSettings, ChatSettings
from connector.setup import worktrees

_TIMEOUT = 60  # seconds


class _Notes:
    """A chat's notes in the ledger, if there is one, so that a trial shares the run's login."""

    def __init__(self, ledger: Ledger | None, chat: str) -> None:
        self._ledger = ledger
        self._chat = chat

    async def get(self, key: str) -> Any:
        if self._ledger is None:
            return None
        with self._ledger.read() as tx:
            return notes.get(tx, self._chat, key)

    async def put(self, key: str, value: Any) -> None:
        if self._ledger:
            with self._ledger.write() as tx:
                notes.put(tx, self._chat, key, value)


@asynccontextmanager
async def trying_chat(
    name: str, settings: ChatSettings, clock: Clock, ledger: Ledger | None, state_dir: Path
) -> AsyncIterator[Chat]:
    """Open a chat for a few questions. Whatever goes wrong comes out as a `ChatError`."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = (state_dir if ledger else Path(scratch)) / "chats" / name
        chat = open_chat(name, settings, ChatContext(_Notes(ledger, name), clock, folder))
        try:
            async with aclosing(chat), clock.timeout(_TIMEOUT):
                yield chat
        except TimeoutError:
            raise Unavailable(f"no answer within {_TIMEOUT} s") from None
        except Exception as error:
            raise as_chat_error(error) from None


async def own_checks(chat: Chat) -> list[Finding]:
    if isinstance(chat, Checks):
        return await chat.check()
    return [Finding("plug-in", True, "loaded; it has no checks of its own")]


async def check_agent(
    own: AgentSettings, sources: Sources, settings: Settings, clock: Clock, channel: str = ""
) -> list[Finding]:
    plugin = plugins.agents.load(own.kind)
    if plugin.pulls_work:
        return [Finding("agent", True, f"{own.kind}: {plugin.about}")]
    try:
        with tempfile.TemporaryDirectory() as scratch, plugins.agents.blaming(own.kind):
            launcher = launcher_for(sources, settings, clock, channel)
            launcher = replace(launcher, state_dir=Path(scratch))
            async with aclosing(open_agent(own, launcher, plugin)) as agent:
                return [*await agent.check(), *await worktrees.check(own, launcher)]
    except UsageError as error:
        return [failure("agent", error, "correct [agent] in the configuration")]


def failure(check: str, error: Exception, fallback: str) -> Finding:
    """Make a finding of an error: its first sentence is the cause, and the rest the fix."""
    cause, _, fix = str(error).partition(". ")
    return Finding(check, False, cause, fix or fallback)


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Replace our environment for a while. Nothing else may run meanwhile."""
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
