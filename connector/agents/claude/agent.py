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
from connector.agents.claude.plugin import ClaudeSettings
from connector.ports import (
    Failure,
    Finding,
    Interruption,
    Launcher,
    Outcome,
    TranscriptLost,
    Turn,
    Workspace,
)

log = structlog.get_logger()

CHECK_SECONDS = 30
SIGN_IN = "Run `{program} auth login`, or set ANTHROPIC_API_KEY in `agent.env`."


class ClaudeAgent:
    keeps_transcripts = True
    option_names = frozenset({"model"})

    def __init__(self, settings: ClaudeSettings, launcher: Launcher) -> None:
        self._settings = settings
        self._launcher = launcher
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
        env = launch.environment(self._launcher, turn.credentials)
        if turn.transcript is None:
            transcript_id = str(uuid.uuid4())
        elif why := await asyncio.to_thread(transcripts.fault, turn.transcript, env):
            return TranscriptLost(why)
        else:
            transcript_id = turn.transcript.id

        with launch.turn_flags(turn, transcript_id, env, self._launcher) as flags:
            if model := turn.options.get("model", self._settings.model):
                flags.append(f"--model={model}")
            argv = [*self._command, *flags]
            async with self._launcher.spawn(argv, turn.workspace, env) as child:
                # The SDK takes most of a second to import, so a thread does it meanwhile.
                await asyncio.to_thread(importlib.import_module, f"{__package__}.exchange")
                from connector.agents.claude.exchange import ClaudeExchange

                exchange = ClaudeExchange(turn, transcript_id, child, self._launcher.clock)
                outcome = await exchange.run()
        if child.errors and not isinstance(outcome, Failure | Interruption):
            # For example, it says here why it ignores some of the project's settings.
            log.warning("Claude Code warns", warning=self._launcher.redact(child.errors, env))
        return self._launcher.redact_outcome(outcome, env)

    async def _login_status(self) -> dict[str, object]:
        argv = [self._command[0], "auth", "status", "--json"]
        env = launch.environment(self._launcher)
        async with (
            self._launcher.clock.timeout(CHECK_SECONDS),
            self._launcher.spawn(argv, Workspace(self._settings.workdir), env) as child,
        ):
            return dict(json.loads(await child.stdout.read()))
