"""Opens the chats and agents that the settings name, and imports no others."""

import importlib
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

import structlog

from connector.agents import open_agent
from connector.agents.host import Host
from connector.chats.local import LocalChat
from connector.clock import Clock
from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.config.values import ChatSection
from connector.ledger import notes
from connector.ledger.threaded import ThreadedLedger
from connector.pipeline.attempts import Worker
from connector.pipeline.turns import Crew
from connector.ports import Agent, Chat, Notes
from connector.rules.request import ATTACHED, Request
from connector.system.processes import Processes

log = structlog.get_logger()

_LOGIN_FOLDERS = ("CLAUDE_CONFIG_DIR", "CLAUDE_SECURESTORAGE_CONFIG_DIR", "CODEX_HOME")


class LedgerNotes:
    def __init__(self, ledger: ThreadedLedger, chat: str) -> None:
        self._ledger = ledger
        self._chat = chat

    async def get(self, key: str) -> Any:
        return await self._ledger.read(notes.get, self._chat, key)

    async def put(self, key: str, value: Any) -> None:
        await self._ledger.write(notes.put, self._chat, key, value)


def open_remote_chat(
    name: str, settings: ChatSection, own_notes: Notes, clock: Clock, state_dir: Path
) -> Chat:
    adapter = importlib.import_module(f"connector.chats.{name}")
    folder = state_dir / "chats" / name
    chat: Chat = adapter.open_chat(settings, notes=own_notes, clock=clock, folder=folder)
    return chat


@asynccontextmanager
async def open_chats(
    settings: Settings, ledger: ThreadedLedger, state_dir: Path
) -> AsyncIterator[dict[str, Chat]]:
    async with AsyncExitStack() as opened:
        chats: dict[str, Chat] = {}
        for name, own in settings.chats.items():
            chats[name] = (
                LocalChat(ledger)
                if name == "local"
                else open_remote_chat(name, own, LedgerNotes(ledger, name), ledger.clock, state_dir)
            )
            opened.push_async_callback(chats[name].aclose)
        yield chats


def host_for(sources: Sources, settings: Settings, clock: Clock) -> Host:
    places = sources.places()
    state_dir, ledger = places.state_dir, places.ledger
    private = [sources.file, state_dir / "chats", state_dir / "console.json"]
    for own in map(settings.credentials_of, settings.people):
        private += [Path(own[name]) for name in _LOGIN_FOLDERS if name in own]
    if isinstance(ledger, Path):
        private += [ledger.with_name(ledger.name + end) for end in ("", "-wal", "-shm")]
    return Host(Processes(state_dir), clock, state_dir, tuple(private), settings.chat_secrets())


@asynccontextmanager
async def open_crew(
    sources: Sources, settings: Settings, clock: Clock, worker: str | None = None
) -> AsyncIterator[Crew]:
    """Ends what earlier processes left behind first, so two agents never share a thread."""
    host = host_for(sources, settings, clock)
    async with AsyncExitStack() as opened:
        opened.push_async_callback(host.processes.aclose)
        if ended := await host.processes.end_leftovers():
            log.warning("ended processes that an earlier run left behind", count=ended)
        agents: dict[str, Agent] = {}
        for channel in ("", *settings.channels):  # "" stands for all other channels
            workspace = settings.agent_in(channel)
            if workspace.kind != ATTACHED:
                agents[channel] = open_agent(workspace, host)
                opened.push_async_callback(agents[channel].aclose)

        def agent_for(request: Request) -> Agent:
            return agents.get(f"{request.chat}:{request.channel}") or agents[""]

        def memory_pressure() -> str | None:
            from connector.system.memory import pressure

            return pressure(settings.memory.min_fraction, settings.memory.min_available)

        yield Crew(
            Worker(settings.cluster.host, host.state_dir, worker),
            agent_for,
            settings.credentials_of,
            settings.agent.concurrency,
            memory_pressure,
        )
