"""Claude Code: one process for each turn, resuming the thread's transcript.

That costs under a second, holds no memory between turns, and keeps one turn's output from ever
reaching the next.
"""

import asyncio
import importlib
import json
import uuid

import structlog

from connector.agents.claude import launch, sandboxed, transcripts
from connector.agents.claude.plugin import ClaudeSettings
from connector.ports import (
    Failure,
    Finding,
    Held,
    Interruption,
    Launcher,
    Outcome,
    Transcript,
    TranscriptLost,
    Turn,
    UsageError,
    Workspace,
)
from connector.system.extras import how_to_add_extra
from connector.system.sandbox.command import Command
from connector.system.sandbox.policy import keys_in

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
        except (OSError, UsageError) as error:
            return Failure(f"the agent could not be started: {error}")

    async def warm_up(self) -> None:
        """Import the SDK, which takes most of a second."""
        await asyncio.to_thread(importlib.import_module, f"{__package__}.exchange")

    async def check(self) -> list[Finding]:
        program = self._command[0]
        try:
            status = await self._login_status()
        except (OSError, ValueError) as error:
            detail = f"{program} does not run: {str(error) or 'it did not answer in time'}"
            fix = f"correct `agent.command`, or for the bundled one {how_to_add_extra('claude')}"
            return [Finding("agent", False, detail, fix)]
        if status.get("loggedIn"):
            login = Finding("agent login", True, f"signed in ({status.get('authMethod')})")
        else:
            fix = sandboxed.SIGN_IN if self._launcher.sandboxed else SIGN_IN
            login = Finding("agent login", False, "not signed in", fix.format(program=program))
        return [Finding("agent", True, f"Claude Code, at {program}"), login]

    def fork_command(self, thread_id: int, transcript: Transcript, workspace: Workspace) -> Command:
        launcher, env = sandboxed.prepare(self._launcher, thread_id, transcript=transcript)
        config = transcripts.config_folder(env)
        if why := transcripts.fault(transcript, config):
            raise UsageError(f"The thread's conversation cannot be opened: {why}.")
        if launcher.sandboxed:
            sandboxed.skip_welcome(config)
        argv = [self._command[0], *launch.fork_flags(transcript.id, workspace, launcher)]
        if model := self._settings.model:
            argv.append(f"--model={model}")
        return launcher.for_terminal(argv, workspace, launch.at_terminal(env))

    async def aclose(self) -> None:
        pass

    async def _take_turn(self, turn: Turn) -> Outcome:
        launcher, env = await asyncio.to_thread(
            sandboxed.prepare, self._launcher, turn.thread_id, turn.credentials, turn.transcript
        )
        config = transcripts.config_folder(env)
        if turn.transcript is None:
            transcript_id = str(uuid.uuid4())
        elif why := await asyncio.to_thread(transcripts.fault, turn.transcript, config):
            return TranscriptLost(why)
        else:
            transcript_id = turn.transcript.id

        with launch.turn_flags(turn, transcript_id, env, self._launcher) as flags:
            if model := turn.options.get("model", self._settings.model):
                flags.append(f"--model={model}")
            argv = [*self._command, *flags]
            async with launcher.spawn(argv, turn.workspace, env) as child:
                await self.warm_up()
                from connector.agents.claude.approvals import Approvals
                from connector.agents.claude.exchange import ClaudeExchange
                from connector.agents.claude.planning import Planning

                unasked = launcher.sandboxed and not self._settings.permission_mode
                planning = Planning(turn, self._settings, config)
                exchange = ClaudeExchange(
                    turn, transcript_id, child, launcher.clock, Approvals(turn, unasked), planning
                )
                outcome = await exchange.run()
        if child.errors and not isinstance(outcome, Failure | Interruption):
            # For example, it says here why it ignores some of the project's settings.
            log.warning("Claude Code warns", warning=self._launcher.redact(child.errors, env))
        if launcher.sandboxed and isinstance(outcome, Held) and not keys_in(env):
            log.warning("no key", fix=sandboxed.SIGN_IN.format(program=self._command[0]))
        return self._launcher.redact_outcome(outcome, env)

    async def _login_status(self) -> dict[str, object]:
        argv = [self._command[0], "auth", "status", "--json"]
        launcher, env = sandboxed.prepare(self._launcher, thread_id=0)
        async with (
            self._launcher.clock.timeout(CHECK_SECONDS),
            launcher.spawn(argv, Workspace(self._settings.workdir), env) as child,
        ):
            return dict(json.loads(await child.stdout.read()))
