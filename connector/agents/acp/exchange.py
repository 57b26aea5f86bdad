"""One exchange with an ACP agent: open the session, prompt, and turn the reply into an outcome."""

import asyncio
import secrets
from contextlib import suppress
from dataclasses import replace

from acp import RequestError, schema
from pydantic import BaseModel, Field, ValidationError

from connector.agents.acp import faults
from connector.agents.acp.faults import Fault
from connector.agents.acp.permissions import Guard, ToolCall
from connector.agents.acp.profiles import Misconfigured
from connector.agents.acp.program import Program
from connector.agents.acp.progress import Progress
from connector.ports import (
    Answer,
    Clock,
    Failure,
    Limit,
    Outcome,
    OverLimit,
    Question,
    Transcript,
    TranscriptLost,
    Turn,
    Usage,
    unexpected_exit,
)

START_SECONDS = 120
RETRY_SECONDS = 90  # seconds that an agent may spend on retries before the request is held instead
MOST_NUDGES = 3
AFTER_REFUSAL = (
    "Permission for that was refused. {why} Do not try it again or work around it. "
    "Go on without it if you can, and then answer, saying what you could not do."
)
AFTER_WORDS = (
    "Permission for that was refused, and the person who was asked said this instead. Do as they "
    "say, and then answer.\n{words}"
)
CUT_SHORT = {
    "max_tokens": "it ran out of tokens",
    "max_turn_requests": "it reached its limit of steps",
    "refusal": "the model declined to go on",
    "cancelled": "it cancelled the turn",
}


class Mark(BaseModel):
    """What `Transcript.mark` holds."""

    nonce: str = Field(default_factory=lambda: secrets.token_hex(4))  # tells turns apart
    message_id: str | None = None  # of our last answer
    session_cost: float = 0.0

    @classmethod
    def of(cls, transcript: Transcript | None) -> "Mark":
        try:
            return cls.model_validate_json(transcript.mark or "{}") if transcript else cls()
        except ValidationError:
            return cls()  # another kind of agent wrote this mark


class AcpExchange:
    def __init__(self, turn: Turn, program: Program, guard: Guard, clock: Clock) -> None:
        self._turn = turn
        self._program = program
        self._profile = program.profile
        self._guard = guard
        self._clock = clock
        self._mark = Mark.of(turn.transcript)
        self._progress = Progress(turn, self._mark.session_cost)
        self._one_at_a_time = asyncio.Lock()  # or a "yes" could mean either of two calls
        self._asking: set[asyncio.Task[object]] = set()
        self._refusal: str | None = None  # the last one, if the agent has said nothing since
        self._words: list[str] = []  # said with refusals, for which ACP has no place

    @property
    def may_stay_warm(self) -> bool:
        """Whether to keep the process. Not after a command, which may have started a server."""
        return self._profile.keeps_warm and not self._progress.ran_a_command

    async def run(self) -> Outcome:
        tasks = [asyncio.create_task(self._watch()), asyncio.create_task(self._work())]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            outcome = next(task for task in tasks if task.done()).result()
        finally:
            self._program.handler = None
            unfinished = [*tasks, *self._asking]
            for task in unfinished:
                task.cancel()
            await asyncio.wait(unfinished)
        if limit := self._progress.exceeded:
            outcome = OverLimit(limit)
        usage = self._progress.usage
        return replace(outcome, usage=None if usage == Usage() else usage)

    def handle(self, update: object) -> None:
        if not self._profile.intercept(update, self._progress):
            self._progress.handle(update)
            if isinstance(update, schema.AgentMessageChunk):
                self._refusal = None

    async def permits(self, call: schema.ToolCallUpdate) -> bool:
        known = self._progress.calls.get(call.tool_call_id, ToolCall()).updated(call)
        if task := asyncio.current_task():
            self._asking.add(task)
            task.add_done_callback(self._asking.discard)
        async with self._one_at_a_time:
            verdict = await asyncio.to_thread(self._guard.decide, self._profile.complete(known))
            decision = await self._turn.ask(verdict) if isinstance(verdict, Question) else verdict
        if not decision.granted:
            self._refusal = decision.why
            self._words += filter(None, [decision.words])
        return decision.granted

    async def _watch(self) -> Outcome:
        """Wait until a limit is passed or the agent has retried too long. Returns the outcome."""
        progress = self._progress
        troubled_since = None
        while not (limit := progress.exceeded):
            now, time_left = self._clock.monotonic(), None
            if trouble := progress.trouble:
                troubled_since = now if troubled_since is None else troubled_since
                time_left = troubled_since + RETRY_SECONDS - now
                if time_left <= (trouble.wait or 0):
                    return faults.hold(trouble, self._clock.now())
            else:
                troubled_since = None
            progress.changed.clear()
            with suppress(TimeoutError):
                async with self._clock.timeout(time_left):
                    await progress.changed.wait()
        return OverLimit(limit)

    async def _work(self) -> Outcome:
        program = self._program
        try:
            if program.session_id is None and (lost := await self._open()):
                return lost
            return await self._converse()
        except Misconfigured as error:
            return Failure(str(error))
        except RequestError as error:
            fault = faults.fault_of(error)
            return self._judge(replace(fault, status=fault.status or self._progress.status))
        except ConnectionError:
            if program.flooded:
                return OverLimit(Limit.OUTPUT)
            if (code := await program.exit_code()) is None:
                return Failure(f"the agent closed its connection: {program.errors}")
            # A wrapper, or a program that catches the signal, reports it as 128 plus its number.
            return unexpected_exit(128 - code if code in (137, 143) else code, program.errors)
        except TimeoutError:
            return Failure(f"the agent did not open a session in {START_SECONDS} s")
        except OSError as error:
            return Failure(f"the agent could not be started: {error}")
        except ValidationError as error:
            return Failure(f"the agent's response is not ACP: {error}")

    async def _open(self) -> Outcome | None:
        program, transcript = self._program, self._turn.transcript
        async with self._clock.timeout(START_SECONDS):
            await program.start()
            if transcript is None:
                session_id = await program.new_session()
            else:
                session_id = transcript.id
                try:
                    await program.reopen(session_id)
                except RequestError as error:
                    # No code tells a missing session from a broken one.
                    fault = faults.fault_of(error)
                    if faults.hold_cause(fault):
                        raise
                    return TranscriptLost(f"the agent could not reopen it: {fault.message}")
                last = self._mark.message_id
                if last and await self._profile.lacks(session_id, last):
                    return TranscriptLost("it lacks our last finished turn")
            await self._profile.configure(program.connection, session_id)
        if transcript is None:
            await self._turn.remember(Transcript(session_id))
        return None

    async def _converse(self) -> Outcome:
        session_id, progress = str(self._program.session_id), self._progress
        self._program.handler = self
        # ACP has no system prompt, so each prompt repeats the instructions: compaction drops them.
        instructions = self._profile.settings.instructions
        preface = (
            f"The operator's standing instructions:\n{instructions}\n\n" if instructions else ""
        )
        stop_reason = await self._prompt(session_id, preface + self._turn.prompt)
        # opencode and Codex end the turn at a refusal, which would leave the thread no answer.
        nudges = 0
        while not progress.error:
            why, words = self._refusal, "\n".join(self._words)
            self._refusal, self._words = None, []
            if words:  # each took a person to write, so these cannot go on for ever
                stop_reason = await self._prompt(session_id, AFTER_WORDS.format(words=words))
            elif why is not None and nudges < MOST_NUDGES:
                nudges += 1
                stop_reason = await self._prompt(session_id, AFTER_REFUSAL.format(why=why))
            else:
                break
        if progress.error:
            return self._judge(progress.error)
        text = progress.draft.text
        if cut_short := CUT_SHORT.get(stop_reason):
            if stop_reason == "max_tokens" and not text:
                return self._judge(Fault("the context window is full"))
            if not text:
                return Failure(f"the agent gave no answer: {cut_short}")
            text += f"\n\n_The agent stopped early: {cut_short}._"
        mark = Mark(message_id=progress.draft.last_message_id, session_cost=progress.session_cost)
        return Answer(text, Transcript(session_id, mark.model_dump_json()))

    async def _prompt(self, session_id: str, text: str) -> str:
        prompt = schema.TextContentBlock(type="text", text=text)
        async with self._profile.following(session_id, self._progress):
            reply = await self._program.connection.prompt(session_id=session_id, prompt=[prompt])
        if (used := reply.usage) and self._profile.usage_is_per_turn:
            read = max(used.input_tokens, used.total_tokens - used.output_tokens)  # cached ones too
            self._progress.spend(Usage(read, used.output_tokens))
        self._progress.draft.end_paragraph()
        return reply.stop_reason

    def _judge(self, fault: Fault) -> Outcome:
        may_start_over = self._turn.transcript is not None and not self._progress.did_work
        outcome = faults.judge(fault, may_start_over=may_start_over)
        if isinstance(outcome, Failure) and (trouble := self._progress.trouble):
            return faults.hold(trouble, self._clock.now())  # it has run out of retries
        return outcome
