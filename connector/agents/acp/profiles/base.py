import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from pathlib import Path
from typing import ClassVar

import acp

from connector.agents.acp.faults import fault_of
from connector.agents.acp.permissions import ToolCall
from connector.agents.acp.plugin import AcpSettings
from connector.agents.acp.progress import Progress
from connector.ports import Launcher, UsageError, Workspace


class Misconfigured(Exception):
    """The program cannot be run as configured. The message names the fix."""


class Profile:
    """Plain ACP, for a program that we know nothing of. An instance goes with one process."""

    command: ClassVar[tuple[str, ...]] = ()
    inherits: ClassVar[tuple[str, ...]] = ()  # patterns of our own variables that it is given
    install: ClassVar[str] = "Check that `agent.command` starts the program in its ACP mode."
    sign_in: ClassVar[str] = ""
    fork_flags: ClassVar[tuple[str, ...]] = ()  # with a session's id, these open a copy of it
    keeps_warm: ClassVar[bool] = True
    model_is_set_at_start: ClassVar[bool] = False  # and not as an option of the session
    can_plan: ClassVar[bool] = False  # it has `restrict`
    command_mark: ClassVar[str] = ""  # what the names of a project's commands start with
    usage_is_per_turn: bool = True

    def __init__(
        self,
        settings: AcpSettings,
        launcher: Launcher,
        credentials: Mapping[str, str] | None,
        workspace: Workspace,
        thread_id: int = 0,
    ) -> None:
        self.settings = settings
        self.launcher = launcher
        self.credentials = credentials
        self.workspace = workspace
        self.thread_id = thread_id

    @classmethod
    def find_command(cls, settings: AcpSettings, launcher: Launcher) -> list[str]:
        program, *arguments = settings.command or cls.command
        try:
            return [
                launcher.find_program(program, settings.workdir),
                *(arguments or cls.command[1:]),
            ]
        except UsageError as error:
            raise UsageError(f"{error} {cls.install}" if cls.command else str(error)) from None

    def arguments(self) -> list[str]:
        return []

    def environment(self) -> dict[str, str]:
        if self.credentials is not None:
            raise Misconfigured(
                "a 1on1 needs `agent.profile` (opencode, codex or gemini): with another program "
                "there is no telling where it keeps the shared login"
            )
        return self._variables(None)

    async def bring_in(self, command: Sequence[str], session_id: str) -> None:
        """Before the program starts, put a session where it will look for it."""

    def connected(self, pid: int) -> AbstractAsyncContextManager[None]:
        """Hold what the profile needs from the protocol's handshake until the process ends."""
        return nullcontext()

    async def configure(self, connection: acp.Agent, session_id: str) -> None:
        key, mode = "agent.model", self.settings.permission_mode
        try:
            if (model := self.settings.model) and not self.model_is_set_at_start:
                await connection.set_config_option(
                    config_id="model", session_id=session_id, value=model
                )
            key = "agent.permission_mode"
            if mode:
                await connection.set_session_mode(session_id=session_id, mode_id=mode)
        except acp.RequestError as error:
            raise Misconfigured(
                f"the agent does not take `{key}`: {fault_of(error).message}"
            ) from None

    async def restrict(self, connection: acp.Agent, session_id: str, *, read_only: bool) -> None:
        """Set what the session may do. If `read_only`, it must change nothing without asking."""

    async def steer(self, connection: acp.Agent, session_id: str, text: str) -> bool:
        """Put words into the prompt that is running. Returns whether the model will see them."""
        return False

    def command_prompt(self, name: str, arguments: str, request: str) -> str:
        """The prompt that runs one of the commands that the session lists."""
        return f"/{name} {arguments}".rstrip()

    async def lacks(self, session_id: str, message_id: str) -> bool:
        """Whether the transcript is known to be without that message."""
        return False

    def following(self, session_id: str, progress: Progress) -> AbstractAsyncContextManager[None]:
        """Report to `progress` what the program tells outside ACP, during one prompt."""
        return nullcontext()

    def intercept(self, update: object, progress: Progress) -> bool:
        """Deal with an update that does not mean what the protocol says. True if it was one."""
        return False

    def complete(self, call: ToolCall) -> ToolCall:
        return call

    async def signed_in(self, connection: acp.Agent) -> bool | None:
        """Whether the program has a login, or None if it cannot tell."""
        return None

    def _variables(self, credentials: Mapping[str, str] | None) -> dict[str, str]:
        return self.launcher.environment(credentials, self.inherits)

    def _own_folder(self, program: str, key: object) -> Path:
        """Make a folder in our state folder. The same `key` always gives the same one."""
        digest = hashlib.sha256(os.fsencode(str(key))).hexdigest()[:16]
        folder = self.launcher.state_dir.absolute() / "acp" / f"{program}-{digest}"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder


def link_into(own: Path, shared: Path, names: Iterable[str]) -> None:
    """Link these parts of a program's shared home into `own`, leaving its logins behind."""
    own.mkdir(mode=0o700, exist_ok=True)
    for name in names:
        if (shared / name).exists():
            with suppress(FileExistsError):
                (own / name).symlink_to((shared / name).absolute())
