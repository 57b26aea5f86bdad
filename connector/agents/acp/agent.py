"""The ACP agent. One process serves one thread, under one set of credentials.

So a stop only has to end the process, even if the program ignores a request to cancel, and
no thread's output or login can reach another.
"""

import asyncio
from itertools import takewhile

from acp import RequestError

from connector.agents.acp import faults, permissions
from connector.agents.acp.exchange import AcpExchange
from connector.agents.acp.idle import IdlePrograms
from connector.agents.acp.plugin import AcpSettings
from connector.agents.acp.profiles import Misconfigured, choose_profile
from connector.agents.acp.profiles.opencode import SERVER_PASSWORD
from connector.agents.acp.profiles.sandboxed import IN_THE_SANDBOX
from connector.agents.acp.program import Program
from connector.ports import (
    Answer,
    Failure,
    Finding,
    Launcher,
    Outcome,
    Transcript,
    Turn,
    UsageError,
    Workspace,
)
from connector.rules.controls_wording import CANNOT_GO_ON_PLANNING
from connector.system.sandbox.command import Command

CHECK_SECONDS = 60


class AcpAgent:
    keeps_transcripts = True
    option_names = frozenset({"model"})

    def __init__(self, settings: AcpSettings, launcher: Launcher) -> None:
        self._settings = settings
        self._launcher = launcher
        self._profile = choose_profile(settings)
        if launcher.sandboxed:
            self._profile = IN_THE_SANDBOX[self._profile]
        self._command = self._profile.find_command(settings, launcher)
        self._allowed = permissions.allowed_kinds(settings.allowed_tools)
        if launcher.sandboxed and not settings.permission_mode:
            self._allowed = permissions.EVERY_KIND
        self._idle = IdlePrograms(launcher.clock)

    async def take_turn(self, turn: Turn) -> Outcome:
        if turn.planning and not self._profile.can_plan:
            return Failure("", notice=CANNOT_GO_ON_PLANNING)
        model = turn.options.get("model", self._settings.model)
        settings = self._settings.model_copy(update={"model": model})
        program = await self._idle.reuse(turn, settings) or self._program(turn, settings)
        guard = permissions.Guard(
            turn.workspace.workdir,
            turn.folder,
            self._launcher.private,
            self._allowed,
            turn.workspace.earlier,
        )
        exchange = AcpExchange(turn, program, guard, self._launcher.clock)
        outcome = None
        try:
            outcome = await exchange.run()
        finally:
            if isinstance(outcome, Answer) and exchange.may_stay_warm:
                self._idle.keep(turn.thread_id, outcome.transcript, program)
            else:
                await program.aclose()
        return self._launcher.redact_outcome(outcome, program.env)

    async def check(self) -> list[Finding]:
        program = Program(
            self._command,
            self._profile(self._settings, self._launcher, None, Workspace(self._settings.workdir)),
        )
        try:
            async with self._launcher.clock.timeout(CHECK_SECONDS):
                await program.start()
                signed_in = await program.profile.signed_in(program.connection)
        except (OSError, ValueError, RequestError, Misconfigured) as error:
            said = program.errors or faults.fault_of(error).message or "no answer"
            why = self._launcher.redact(said, program.env)
            detail = f"{self._command[0]} does not speak ACP: {why}"
            return [Finding("agent", False, detail, self._profile.install)]
        finally:
            await program.aclose()
        findings = [Finding("agent", True, f"{program.name}, at {self._command[0]}")]
        if signed_in:
            findings.append(Finding("agent login", True, "a login or key is there"))
        elif signed_in is not None:
            findings.append(Finding("agent login", False, "not signed in", self._profile.sign_in))
        return findings

    def fork_command(self, thread_id: int, transcript: Transcript, workspace: Workspace) -> Command:
        profile = self._profile(self._settings, self._launcher, None, workspace, thread_id)
        if not profile.fork_flags:
            raise UsageError("Of the ACP agents, only opencode can be opened at a terminal.")
        env = profile.environment()  # which also settles what its sandbox allows
        env.pop(SERVER_PASSWORD, None)  # at a terminal it starts no server
        program = takewhile("acp".__ne__, self._command)
        argv = [*program, *profile.fork_flags, transcript.id]
        return profile.launcher.for_terminal(argv, workspace, env)

    async def aclose(self) -> None:
        await asyncio.shield(self._idle.aclose())

    def _program(self, turn: Turn, settings: AcpSettings) -> Program:
        profile = self._profile(
            settings, self._launcher, turn.credentials, turn.workspace, turn.thread_id
        )
        return Program(self._command, profile)
