"""Opens the chats and agents that the settings name, and imports no others."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

import structlog

from connector import plugins
from connector.agents import open_agent, open_workspaces
from connector.agents.forges import Forges
from connector.app.sandbox import sandbox_for
from connector.chats.local.plugin import LedgerContext
from connector.clock import Clock
from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.tables import notes
from connector.pipeline.turns.attempts import Site
from connector.pipeline.turns.runner import Resources
from connector.ports import Agent, Chat, ChatContext, Forge, Launcher
from connector.ports.agent import WarmsUp, WorkspaceProvider
from connector.ports.settings import ChatSettings
from connector.system.processes import end_leftovers
from connector.system.sandbox import authority
from connector.system.sandbox.running import remove_leftover_scratch

log = structlog.get_logger()


class LedgerNotes:
    def __init__(self, ledger: AsyncLedger, chat: str) -> None:
        self._ledger = ledger
        self._chat = chat

    async def get(self, key: str) -> Any:
        return await self._ledger.read(notes.get, self._chat, key)

    async def put(self, key: str, value: Any) -> None:
        await self._ledger.write(notes.put, self._chat, key, value)


def context_for(chat: str, ledger: AsyncLedger, state_dir: Path) -> ChatContext:
    return LedgerContext(
        LedgerNotes(ledger, chat), ledger.clock, state_dir / "chats" / chat, ledger
    )


def open_chat(name: str, settings: ChatSettings, context: ChatContext) -> Chat:
    with plugins.chats.blaming(name):
        return plugins.chats.load(name).open(settings, context)


@asynccontextmanager
async def open_chats(
    settings: Settings, ledger: AsyncLedger, state_dir: Path, *, only_forges: bool = False
) -> AsyncIterator[dict[str, Chat]]:
    async with AsyncExitStack() as opened:
        chats: dict[str, Chat] = {}
        for name, own in settings.chats.items():
            if only_forges and not plugins.chats.load(name).forge:
                continue
            chats[name] = open_chat(name, own, context_for(name, ledger, state_dir))
            opened.push_async_callback(_close, chats, name)
        yield chats


async def _close(chats: Mapping[str, Chat], name: str) -> None:
    await chats[name].aclose()  # looked up only now, since a reload may have replaced it


def forges_among(chats: Mapping[str, Chat], clock: Clock) -> Forges:
    return Forges({name: chat for name, chat in chats.items() if isinstance(chat, Forge)}, clock)


def warn_of_ignored(settings: Settings) -> None:
    for description in settings.ignored():
        log.warning("a setting has no effect", why=description)


def launcher_for(sources: Sources, settings: Settings, clock: Clock, channel: str = "") -> Launcher:
    """Make a channel's launcher, with all that it must keep from the agents."""
    locations = sources.locations()
    state_dir, ledger = locations.state_dir, locations.ledger
    private = [sources.file, state_dir / "chats", state_dir / "console.json"]
    if isinstance(ledger, Path):
        private += [ledger.with_name(ledger.name + end) for end in ("", "-wal", "-shm")]
    # One agent can run another as a tool, so a 1on1 must guard the built-in ones' logins too.
    kinds = {*plugins.agents.built_in(), *map(settings.kind_in, settings.agent_tables)}
    credentials: list[str] = []
    for plugin in map(plugins.agents.load, sorted(kinds) if settings.people else ()):
        credentials += plugin.credentials
        for own in map(settings.credentials_of, settings.people):
            private += [Path(own[name]) for name in plugin.login_folders if name in own]
    secrets = settings.chat_secrets()
    return Launcher(
        state_dir,
        clock,
        tuple(private),
        secrets,
        model_credentials=tuple(credentials),
        sandbox=sandbox_for(sources, settings, channel),
    )


async def clear_leftovers(state_dir: Path) -> None:
    """End the agents that a dead run left, so that two never share a thread."""
    if ended := await end_leftovers(state_dir):
        log.warning("ended processes that an earlier run left behind", count=ended)
    remove_leftover_scratch(state_dir)


@asynccontextmanager
async def open_resources(
    sources: Sources,
    settings: Settings,
    clock: Clock,
    chats: Mapping[str, Chat],
    worker: str | None = None,
) -> AsyncIterator[Resources]:
    async with AsyncExitStack() as opened:
        agents: dict[str, tuple[Agent, WorkspaceProvider]] = {}
        forges = forges_among(chats, clock)
        emails = {person: own.email for person, own in settings.people.items()}
        for channel in settings.agent_tables:
            own = settings.agent_in(channel)
            launcher = launcher_for(sources, settings, clock, channel)
            if not (plugin := plugins.agents.load(own.kind)).pulls_work:
                with plugins.agents.blaming(own.kind):
                    agent = open_agent(own, launcher, plugin)
                opened.push_async_callback(agent.aclose)
                if isinstance(agent, WarmsUp):
                    await agent.warm_up()
                if launcher.sandboxed:
                    await authority.make(launcher, own.workdir)
                agents[channel] = agent, await open_workspaces(own, launcher, forges, emails)

        def agent_for(names: Sequence[str]) -> tuple[Agent, WorkspaceProvider]:
            return next((agents[name] for name in names if name in agents), agents[""])

        def memory_pressure() -> str | None:
            from connector.system.memory import pressure

            return pressure(settings.memory.min_fraction, settings.memory.min_available)

        yield Resources(
            Site(settings.cluster.host, sources.locations().state_dir, worker),
            agent_for,
            settings.credentials_of,
            settings.agent.concurrency,
            memory_pressure,
        )
