"""One process serves one thread under one set of credentials.

So ending the process is all that a stop takes, whatever the program makes of a polite request, and
no thread's output or login can reach another.
"""

import asyncio

from acp import RequestError

from connector.agents.acp import faults, permissions
from connector.agents.acp.attempt import Attempt
from connector.agents.acp.idle import IdlePrograms
from connector.agents.acp.profiles import Unfit, choose_profile
from connector.agents.acp.program import Program
from connector.agents.host import Host
from connector.config.agent import AgentSettings
from connector.ports import Finding, Turn
from connector.rules.outcome import Answer, Outcome

CHECK_SECONDS = 60


class AcpAgent:
    keeps_transcripts = True

    def __init__(self, settings: AgentSettings, host: Host) -> None:
        self._settings = settings
        self._host = host
        self._profile = choose_profile(settings)
        self._command = self._profile.find_command(settings)
        self._allowed = permissions.allowed_kinds(settings.allowed_tools)
        self._idle = IdlePrograms(host.clock)

    async def take_turn(self, turn: Turn) -> Outcome:
        program = await self._idle.take(turn) or self._new_program(turn)
        guard = permissions.Guard(
            self._settings.workdir, turn.folder, self._host.private, self._allowed
        )
        attempt = Attempt(turn, program, guard, self._host.clock)
        outcome = None
        try:
            outcome = await attempt.run()
        finally:
            if isinstance(outcome, Answer) and attempt.may_linger:
                self._idle.keep(turn.thread_id, outcome.transcript, program)
            else:
                await program.aclose()
        return self._host.redact_outcome(outcome, program.env)

    async def check(self) -> list[Finding]:
        program = self._new_program(None)
        try:
            async with self._host.clock.timeout(CHECK_SECONDS):
                await program.start()
                signed_in = await program.profile.signed_in(program.connection)
        except (OSError, ValueError, RequestError, Unfit) as error:
            said = program.errors or faults.fault_of(error).message or "no answer"
            why = self._host.redact(said, program.env)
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

    async def aclose(self) -> None:
        await asyncio.shield(self._idle.aclose())

    def _new_program(self, turn: Turn | None) -> Program:
        credentials, folder = (turn.credentials, turn.folder) if turn else (None, None)
        profile = self._profile(self._settings, self._host, credentials, folder)
        return Program(self._command, profile)
