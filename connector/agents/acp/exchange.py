"""One exchange with an ACP agent: open the session, prompt, and turn the reply into an outcome."""

import asyncio
import secrets
from contextlib import suppress
from dataclasses import replace

from acp import RequestError, schema
from pydantic import BaseModel, Field, ValidationError

from connector.agents.acp import faults, prompts
from connector.agents.acp.faults import Fault
from connector.agents.acp.inbox import AcpInbox
from connector.agents.acp.permissions import Guard, ToolCall
from connector.agents.acp.profiles import Misconfigured
from connector.agents.acp.program import Program
from connector.agents.acp.progress import Progress
from connector.ports import (
    Answer,
    Clock,
    Control,
    Errand,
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
from connector.rules import controls_wording

START_SECONDS = 120
RETRY_SECONDS = 90  # seconds that an agent may spend on retries before the request is held instead
MOST_NUDGES = 3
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
        self._inbox = AcpInbox(turn, self._steer)
        self._one_at_a_time = asyncio.Lock()  # or a "yes" could mean either of two calls
        self._asking: set[asyncio.Task[object]] = set()
        self._refusal: str | None = None  # the last one, if the agent has said nothing since
        self._nudges = 0
        self._words: list[str] = []  # said with refusals, for which ACP has no place

    @property
    def may_stay_warm(self) -> bool:
        """Whether to keep the process. Not after a command, which may have started a server."""
        ordinary = not (self._turn.planning or self._turn.errand)
        return ordinary and self._profile.keeps_warm and not self._progress.ran_a_command

    @property
    def _session_id(self) -> str:
        return str(self._program.session_id)

    async def run(self) -> Outcome:
        tasks = [asyncio.create_task(self._watch()), asyncio.create_task(self._work())]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            outcome = next(task for task in tasks if task.done()).result()
        finally:
            self._program.handler = None
            self._inbox.close()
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
            self._inbox.let_through(self._progress.tool_runs and not self._asking)

    async def permits(self, call: schema.ToolCallUpdate) -> bool:
        known = self._progress.calls.get(call.tool_call_id, ToolCall()).updated(call)
        if task := asyncio.current_task():
            self._asking.add(task)
            task.add_done_callback(self._asking.discard)
        self._inbox.let_through(False)  # a refusal ends the prompt
        async with self._one_at_a_time:
            verdict = await asyncio.to_thread(
                self._guard.decide, self._profile.complete(known), read_only=self._turn.planning
            )
            decision = await self._turn.ask(verdict) if isinstance(verdict, Question) else verdict
        self._inbox.let_through(decision.granted)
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
            await self._turn.offer_models(program.offers.models)
            program.handler = self
            if errand := self._turn.errand:
                return await self._run_errand(errand)
            return await self._converse(self._first_prompt())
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
            await program.start(transcript.id if transcript else None)
            if transcript is None:
                session_id = await program.new_session()
            elif not program.can_reopen:
                return TranscriptLost("the agent reopens no session", routine=True)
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
            await self._restrict()
        only_lists = self._turn.errand and self._turn.errand.control is Control.MODEL
        if transcript is None and not only_lists:
            await self._turn.remember(Transcript(session_id))
        return None

    async def _restrict(self) -> None:
        connection, read_only = self._program.connection, self._turn.planning
        await self._profile.restrict(connection, self._session_id, read_only=read_only)

    def _first_prompt(self) -> str:
        return prompts.first(
            self._turn.prompt,
            self._profile.settings.instructions,
            planning=self._turn.planning,
            planned_before="plan" in self._turn.options,
        )

    async def _run_errand(self, errand: Errand) -> Outcome:
        if errand.control is Control.MODEL:
            return Answer("")
        if errand.control is Control.COMPACT:
            await self._prompt("/compact")
            if error := self._progress.error:
                return self._judge(error)
            return Answer("", self._transcript(self._mark.message_id))
        if self._turn.planning:  # a command's own shell lines run unasked
            return Failure("", notice=controls_wording.NO_COMMANDS_WHILE_PLANNING)
        name = self._profile.command_mark + errand.name
        if not await self._program.offers.has_command(name, self._clock):
            return controls_wording.not_in_project(errand.name)
        prompt = self._profile.command_prompt(name, errand.arguments, self._first_prompt())
        return await self._converse(prompt)

    async def _converse(self, prompt: str) -> Outcome:
        progress = self._progress
        async with self._turn.steering(self._inbox):
            stop_reason = await self._prompt(prompt)
            while not progress.error and (further := await self._further_prompt()):
                stop_reason = await self._prompt(self._inbox.with_held(further))
            if progress.error:
                return self._judge(progress.error)
            self._inbox.report_heard()
        text = progress.draft.answer
        if cut_short := CUT_SHORT.get(stop_reason):
            if stop_reason == "max_tokens" and not text:
                return self._judge(Fault("the context window is full"))
            if not text:
                return Failure(f"the agent gave no answer: {cut_short}")
            text += f"\n\n_The agent stopped early: {cut_short}._"
        transcript = self._transcript(progress.draft.last_message_id)
        return Answer(text, transcript, context=progress.context)

    async def _further_prompt(self) -> str | None:
        """What to tell an agent that has stopped, if the turn is not over."""
        why, words = self._refusal, "\n".join(self._words)
        self._refusal, self._words = None, []
        if words:  # each took a person to write, so these cannot go on for ever
            return prompts.AFTER_WORDS.format(words=words)
        # opencode and Codex end the turn at a refusal, which would leave the thread no answer.
        if why is not None and self._nudges < MOST_NUDGES:
            self._nudges += 1
            return prompts.AFTER_REFUSAL.format(why=why)
        if self._turn.planning and prompts.holds_plan(self._progress.draft.answer):
            return await self._propose_plan()
        return None

    async def _propose_plan(self) -> str | None:
        draft = self._progress.draft
        decision = await self._turn.ask(Question.about_plan(draft.answer))
        if not (decision.granted or decision.words):
            return None  # the plan stands as the answer
        draft.clear()  # the question has shown it
        if not decision.granted:
            return prompts.REVISE_PLAN.format(words=decision.words)
        await self._restrict()
        return prompts.PLAN_APPROVED

    async def _prompt(self, text: str) -> str:
        session_id, prompt = self._session_id, schema.TextContentBlock(type="text", text=text)
        async with self._profile.following(session_id, self._progress):
            reply = await self._program.connection.prompt(session_id=session_id, prompt=[prompt])
            await self._inbox.prompt_ended()
        if (used := reply.usage) and self._profile.usage_is_per_turn:
            read = max(used.input_tokens, used.total_tokens - used.output_tokens)  # cached ones too
            self._progress.spend(Usage(read, used.output_tokens))
        self._progress.prompt_ended()
        return reply.stop_reason

    async def _steer(self, text: str) -> bool:
        try:
            return await self._profile.steer(self._program.connection, self._session_id, text)
        except (RequestError, ConnectionError):  # if it has failed, the turn's own prompt says how
            return False

    def _transcript(self, last_message_id: str | None) -> Transcript:
        mark = Mark(message_id=last_message_id, session_cost=self._progress.session_cost)
        return Transcript(self._session_id, mark.model_dump_json())

    def _judge(self, fault: Fault) -> Outcome:
        may_start_over = self._turn.transcript is not None and not self._progress.did_work
        outcome = faults.judge(fault, may_start_over=may_start_over)
        if isinstance(outcome, Failure) and (trouble := self._progress.trouble):
            return faults.hold(trouble, self._clock.now())  # it has run out of retries
        return outcome
