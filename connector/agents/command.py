"""Any program as an agent: the prompt on its standard input, the answer on its standard output."""

import asyncio
import codecs
import json

from pydantic import Field

from connector.ports import (
    AgentPlugin,
    Answer,
    Failure,
    Finding,
    Launcher,
    Limit,
    Outcome,
    OverLimit,
    Turn,
    unexpected_exit,
)
from connector.ports.settings import AgentSettings, Argv

CHUNK = 1 << 20
MOST_SHOWN = 1 << 20  # bytes; each showing copies all the text so far


class CommandSettings(AgentSettings):
    command: Argv = Field(min_length=1)
    instructions: str = ""


class Flood(Exception):
    """The program printed more than the turn may answer."""


class CommandAgent:
    keeps_transcripts = False

    def __init__(self, settings: CommandSettings, launcher: Launcher) -> None:
        self._settings = settings
        self._launcher = launcher
        program, *arguments = settings.command
        self._argv = [launcher.find_program(program, settings.workdir), *arguments]

    async def take_turn(self, turn: Turn) -> Outcome:
        request = {key: value for key, value in turn.line.items() if key != "text"}
        env = self._launcher.environment(turn.credentials) | {
            "CONNECTOR_REQUEST": json.dumps(request),
            "CONNECTOR_OUTBOX": str(turn.folder / "out"),
        }
        outcome: Outcome
        try:
            outcome = await self._run(turn, env)
        except* Flood:
            outcome = OverLimit(Limit.OUTPUT)
        except* OSError as errors:
            outcome = Failure(f"the agent could not be started: {errors.exceptions[0]}")
        return outcome

    async def check(self) -> list[Finding]:
        return [Finding("agent", True, f"the command {self._argv[0]}")]

    async def aclose(self) -> None:
        pass

    async def _run(self, turn: Turn, env: dict[str, str]) -> Outcome:
        prompt = "\n\n".join(filter(None, [self._settings.instructions, turn.prompt]))
        # The task group is outermost: a background child keeps the pipe open until `spawn` ends it.
        async with (
            asyncio.TaskGroup() as tasks,
            self._launcher.spawn(self._argv, turn.workspace, env) as child,
        ):
            answer = tasks.create_task(_read(child.stdout, turn))
            child.stdin.write(prompt.encode(errors="replace"))
            child.stdin.close()
            await child.exited.wait()
        if child.returncode:
            return unexpected_exit(child.returncode, self._launcher.redact(child.errors, env))
        return Answer(answer.result().rstrip())


async def _read(output: asyncio.StreamReader, turn: Turn) -> str:
    decoder = codecs.getincrementaldecoder("utf-8-sig")(errors="replace")
    text, size = "", 0
    while chunk := await output.read(CHUNK):
        size += len(chunk)
        if size > turn.max_output:
            raise Flood
        text += decoder.decode(chunk)
        if size <= MOST_SHOWN:
            turn.show(text)
    return text + decoder.decode(b"", final=True)


plugin = AgentPlugin(
    about="any program: the prompt on its input, the answer on its output",
    settings=CommandSettings,
    open=CommandAgent,
)
