"""A running agent, and our end of the protocol."""

import asyncio
import json
import os
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any, Protocol, cast

import acp
from acp import schema

from connector import __version__
from connector.agents.acp.offers import Offers
from connector.agents.acp.profiles import Misconfigured, Profile
from connector.system.processes import DRAIN_SECONDS, Child

REPLAY_QUIET = 0.2  # real seconds without an update, after which a replay is taken to be over
EXIT_SECONDS = 1.0


class SessionHandler(Protocol):
    def handle(self, update: object) -> None: ...

    async def permits(self, call: schema.ToolCallUpdate) -> bool: ...


class LineTransport:
    """JSON lines over the child's pipes. Unlike the library's transport, it limits their length."""

    def __init__(self, child: Child) -> None:
        self._child = child

    async def send(self, message: dict[str, Any]) -> None:
        self._child.stdin.write(json.dumps(message).encode() + b"\n")
        await self._child.stdin.drain()

    async def receive(self) -> dict[str, Any] | None:
        return await self._child.read_json()

    async def close(self) -> None:
        pass


class Program:
    """One agent process. Updates that come with no `handler` set, such as a replay, are dropped."""

    connection: acp.Agent

    def __init__(self, command: Sequence[str], profile: Profile) -> None:
        self.profile = profile
        self.name = command[0]
        self.session_id: str | None = None
        self.handler: SessionHandler | None = None
        self.offers = Offers()
        self.env: dict[str, str] = {}
        self._command = command
        self._child: Child | None = None
        self._abilities = schema.AgentCapabilities()
        self._updates = 0
        self._stack = AsyncExitStack()

    @property
    def alive(self) -> bool:
        return self._child is not None and not self._child.exited.is_set()

    @property
    def flooded(self) -> bool:
        return self._child is not None and self._child.flooded

    @property
    def errors(self) -> str:
        return self._child.errors if self._child else ""

    @property
    def can_reopen(self) -> bool:
        return self._can_resume or bool(self._abilities.load_session)

    @property
    def _can_resume(self) -> bool:
        sessions = self._abilities.session_capabilities
        return sessions is not None and sessions.resume is not None

    def runs_in(self, workdir: Path) -> bool:
        """Whether it was started in this very folder, and not in one that was since replaced."""
        return workdir.exists() and os.path.samestat(self._folder_stat, workdir.stat())

    async def start(self, for_session: str | None = None) -> None:
        profile = self.profile
        if for_session:
            await profile.bring_in(self._command, for_session)
        self.env = profile.environment()
        argv = [*self._command, *profile.arguments()]
        self._folder_stat = profile.workspace.workdir.stat()
        child = self._child = await self._stack.enter_async_context(
            profile.launcher.spawn(argv, profile.workspace, self.env)
        )
        connection = self.connection = acp.connect_to_agent(
            cast(acp.Client, self), LineTransport(child), use_unstable_protocol=True
        )
        self._stack.push_async_callback(connection.close)
        # A tool may hold the pipe open long after the agent is dead.
        hanging_up = asyncio.create_task(child.exited.wait())
        hanging_up.add_done_callback(lambda _: self._hang_up(child))
        self._stack.callback(hanging_up.cancel)

        # Unless we say that we accept notices, Codex puts its warnings in the answer.
        notices = schema.ClientSessionCapabilities(notices=schema.NoticeCapabilities())
        greeting = await connection.initialize(
            protocol_version=acp.PROTOCOL_VERSION,
            client_capabilities=schema.ClientCapabilities(session=notices),
            client_info=schema.Implementation(name="connector", version=__version__),
        )
        if greeting.protocol_version != acp.PROTOCOL_VERSION:
            raise Misconfigured(
                f"the agent speaks version {greeting.protocol_version} of ACP, and the connector "
                f"version {acp.PROTOCOL_VERSION}. Install a release of it that speaks ours"
            )
        self._abilities = greeting.agent_capabilities or self._abilities
        if info := greeting.agent_info:
            self.name = f"{info.title or info.name} {info.version}"
        await self._stack.enter_async_context(profile.connected(child.transport.get_pid()))

    async def new_session(self) -> str:
        cwd = str(self.profile.workspace.workdir)
        session = await self.connection.new_session(cwd=cwd, mcp_servers=[])
        self.offers.note_options(session.config_options)
        self.session_id = session.session_id
        return self.session_id

    async def reopen(self, session_id: str) -> None:
        cwd = str(self.profile.workspace.workdir)
        reopen = (
            self.connection.resume_session if self._can_resume else self.connection.load_session
        )
        session = await reopen(cwd=cwd, session_id=session_id, mcp_servers=[])
        self.offers.note_options(session.config_options if session else None)
        if not self._can_resume:
            heard = None
            while heard != self._updates:  # some respond before their replay has ended
                heard = self._updates
                await asyncio.sleep(REPLAY_QUIET)
        self.session_id = session_id

    async def exit_code(self) -> int | None:
        """Wait briefly for its exit code, after the connection was lost. None if it still runs."""
        if self._child is None:
            return None
        with suppress(TimeoutError):
            await asyncio.wait_for(self._child.exited.wait(), EXIT_SECONDS)
        return self._child.returncode

    async def aclose(self) -> None:
        """Ends the process, and every tool that it started."""
        self.handler = None
        await self._stack.aclose()

    @staticmethod
    def _hang_up(child: Child) -> None:
        if pipe := child.transport.get_pipe_transport(1):
            asyncio.get_running_loop().call_later(DRAIN_SECONDS, pipe.close)

    # What the agent calls. Each call has a task of its own, so an `await` would reorder updates.

    async def session_update(self, session_id: str, update: object, **_: object) -> None:
        self._updates += 1
        if isinstance(update, schema.AvailableCommandsUpdate):
            self.offers.note_commands(update)
        elif self.handler and session_id == self.session_id:
            self.handler.handle(update)

    async def request_permission(
        self, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: object
    ) -> schema.RequestPermissionResponse:
        # Never "always": the program would keep that for other threads, and by a rule of its own.
        granted = self.handler is not None and await self.handler.permits(tool_call)
        for option in options:
            if option.kind == ("allow_once" if granted else "reject_once"):
                chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    async def auth_status_update(self, **_: object) -> None:
        pass
