import hashlib
import os
from collections.abc import Iterable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from pathlib import Path
from typing import ClassVar

import acp

from connector.agents.acp.faults import fault_of
from connector.agents.acp.permissions import ToolCall
from connector.agents.acp.progress import Progress
from connector.agents.environment import agent_environment, find_program
from connector.agents.host import Host
from connector.config.agent import AgentSettings
from connector.errors import UsageError


class Unfit(Exception):
    """The program cannot be run as configured. The message names the fix."""


class Profile:
    """Plain ACP, for a program that we know nothing of. An instance goes with one process."""

    command: ClassVar[tuple[str, ...]] = ()
    known_as: ClassVar[tuple[str, ...]] = ()
    inherits: ClassVar[tuple[str, ...]] = ()  # patterns of our own variables that it is given
    install: ClassVar[str] = "Check that `agent.command` starts the program in its ACP mode."
    sign_in: ClassVar[str] = ""
    keeps_warm: ClassVar[bool] = True
    usage_is_per_turn: bool = True

    def __init__(
        self,
        settings: AgentSettings,
        host: Host,
        credentials: Mapping[str, str] | None,
        folder: Path | None,
    ) -> None:
        self.settings = settings
        self.host = host
        self.credentials = credentials
        self.folder = folder

    @classmethod
    def find_command(cls, settings: AgentSettings) -> list[str]:
        program, *arguments = settings.command or cls.command
        try:
            return [find_program(program, settings), *(arguments or cls.command[1:])]
        except UsageError as error:
            raise UsageError(f"{error} {cls.install}" if cls.command else str(error)) from None

    def arguments(self) -> list[str]:
        return []

    def environment(self) -> dict[str, str]:
        if self.credentials is not None:
            raise Unfit(
                "a 1on1 needs `agent.profile` (opencode, codex or gemini): with another program "
                "there is no telling where it keeps the shared login"
            )
        return self._variables(None)

    def attached(self, pid: int) -> AbstractAsyncContextManager[None]:
        """Lasts from the greeting to the end of the process."""
        return nullcontext()

    async def configure(self, connection: acp.Agent, session_id: str) -> None:
        key, mode = "agent.model", self.settings.permission_mode
        try:
            await self._choose_model(connection, session_id)
            key = "agent.permission_mode"
            if mode:
                await connection.set_session_mode(session_id=session_id, mode_id=mode)
        except acp.RequestError as error:
            raise Unfit(f"the agent does not take `{key}`: {fault_of(error).message}") from None

    async def lacks(self, session_id: str, message_id: str) -> bool:
        """Whether the transcript is known to be without that message."""
        return False

    def following(self, session_id: str, progress: Progress) -> AbstractAsyncContextManager[None]:
        """Lasts for one prompt."""
        return nullcontext()

    def intercept(self, update: object, progress: Progress) -> bool:
        """Deal with an update that does not mean what the protocol says. True if it was one."""
        return False

    def complete(self, call: ToolCall) -> ToolCall:
        return call

    async def signed_in(self, connection: acp.Agent) -> bool | None:
        """None if there is no telling."""
        return None

    async def _choose_model(self, connection: acp.Agent, session_id: str) -> None:
        if model := self.settings.model:
            await connection.set_config_option(
                config_id="model", session_id=session_id, value=model
            )

    def _variables(self, credentials: Mapping[str, str] | None) -> dict[str, str]:
        return agent_environment(self.settings, self.host, credentials, self.inherits)

    def _own_folder(self, program: str, key: object) -> Path:
        """The same folder for the same `key`."""
        digest = hashlib.sha256(os.fsencode(str(key))).hexdigest()[:16]
        folder = self.host.state_dir.absolute() / "acp" / f"{program}-{digest}"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder


def link_into(own: Path, shared: Path, names: Iterable[str]) -> None:
    """Share these parts of a program's home, and nothing else: its logins stay behind."""
    own.mkdir(mode=0o700, exist_ok=True)
    for name in names:
        if (shared / name).exists():
            with suppress(FileExistsError):
                (own / name).symlink_to((shared / name).absolute())
