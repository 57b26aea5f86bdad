"""Claude Code: one process for each turn, resuming the thread's transcript.

That costs under a second, holds no memory between turns, and keeps one turn's output from ever
reaching the next.
"""

import asyncio
import importlib
import json
import uuid

import structlog

from connector.agents.claude import launch, transcripts
from connector.agents.host import Host
from connector.config.agent import AgentSettings
from connector.ports import Finding, Turn
from connector.rules.outcome import Failure, Interruption, Outcome, TranscriptLost

log = structlog.get_logger()

CHECK_SECONDS = 30
SIGN_IN = "Run `{program} auth login`, or set ANTHROPIC_API_KEY in `agent.env`."


class ClaudeAgent:
    keeps_transcripts = True

    def __init__(self, settings: AgentSettings, host: Host) -> None:
        self._settings = settings
        self._host = host
        self._command = launch.command(settings)

    async def take_turn(self, turn: Turn) -> Outcome:
        try:
            return await self._take_turn(turn)
        except OSError as error:
            return Failure(f"the agent could not be started: {error}")

    async def check(self) -> list[Finding]:
        program = self._command[0]
        try:
            status = await self._login_status()
        except (OSError, ValueError) as error:
            detail = f"{program} does not run: {str(error) or 'it did not answer in time'}"
            return [Finding("agent", False, detail, launch.INSTALL)]
        if status.get("loggedIn"):
            login = Finding("agent login", True, f"signed in ({status.get('authMethod')})")
        else:
            login = Finding("agent login", False, "not signed in", SIGN_IN.format(program=program))
        return [Finding("agent", True, f"Claude Code, at {program}"), login]

    async def aclose(self) -> None:
        pass

    async def _take_turn(self, turn: Turn) -> Outcome:
        env = launch.environment(self._settings, self._host, turn.credentials)
        if turn.transcript is None:
            transcript_id = str(uuid.uuid4())
        elif why := await asyncio.to_thread(transcripts.fault, turn.transcript, env):
            return TranscriptLost(why)
        else:
            transcript_id = turn.transcript.id

        with launch.turn_flags(turn, transcript_id, env, self._host) as flags:
            argv, workdir = [*self._command, *flags], self._settings.workdir
            async with self._host.processes.spawn(argv, env=env, cwd=workdir) as child:
                # The SDK takes most of a second to load: off the loop, while the program starts.
                await asyncio.to_thread(importlib.import_module, f"{__name__}.attempt")
                from connector.agents.claude.attempt import Attempt

                attempt = Attempt(turn, transcript_id, child, workdir, self._host.clock)
                outcome = await attempt.run()
        if child.errors and not isinstance(outcome, Failure | Interruption):
            # Such as why it ignores some of the project's settings.
            log.warning("Claude Code warns", warning=self._host.redact(child.errors, env))
        return self._host.redact_outcome(outcome, env)

    async def _login_status(self) -> dict[str, object]:
        argv = [self._command[0], "auth", "status", "--json"]
        env = launch.environment(self._settings, self._host)
        async with (
            self._host.clock.timeout(CHECK_SECONDS),
            self._host.processes.spawn(argv, env=env, cwd=self._settings.workdir) as child,
        ):
            return dict(json.loads(await child.stdout.read()))
