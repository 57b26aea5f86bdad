"""One attempt while it runs: what its agent is given, and what is done with all that it says."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import structlog

from connector.errors import LedgerError
from connector.ledger.engine.async_ledger import AsyncLedger, Wakeup
from connector.ledger.tables import requests
from connector.pipeline.conversation import approvals
from connector.pipeline.turns import attempts, branches, errands
from connector.pipeline.turns.attempts import Attempt
from connector.pipeline.turns.meter import Meter
from connector.pipeline.turns.relay import Relay
from connector.pipeline.turns.slots import Slots
from connector.ports import Agent, LaunchFailed, Workspace
from connector.ports.agent import WorkspaceProvider
from connector.ports.branches import Reviews
from connector.rules import controls_wording, wording
from connector.rules.answer import Todo
from connector.rules.command import queued_command
from connector.rules.controls import Control, Errand, is_planning, options_in_force
from connector.rules.outcome import (
    Answer,
    Failure,
    Interruption,
    Limit,
    Outcome,
    OverLimit,
    TimedOut,
    Transcript,
    TranscriptLost,
    Usage,
)
from connector.rules.question import Decision, Question
from connector.rules.thread import Continuity, continuity
from connector.system.sandbox import incidents

log = structlog.get_logger()

_FIRST_DRAFT_AFTER = 1.0  # seconds; a quicker answer needs no preview
_UNPOSTED_EVERY = 5.0  # seconds between drafts that only the console shows


class LiveTurn:
    """The `Turn` that an agent is given. All streaming state is here, and ends with the attempt."""

    workspace: Workspace  # set before the agent is called

    def __init__(
        self,
        ledger: AsyncLedger,
        attempt: Attempt,
        credentials: Mapping[str, str] | None,
        slots: Slots,
    ) -> None:
        self.prompt = ""
        self.transcript: Transcript | None = None
        self.line: Mapping[str, Any] = attempt.request.to_json()
        self.thread_id = attempt.thread.id
        self.credentials = credentials
        self.folder = attempt.folder
        self.options = options_in_force(attempt.thread, attempt.agent, attempt.controls)
        self.planning = is_planning(attempt.thread)
        self.errand = attempt.errand
        self.max_output = attempt.policy.max_output
        self.max_cost = attempt.budget.dollars if attempt.budget else None
        relay = Relay(ledger, attempt)
        self.steering, self.heard = relay.into, relay.heard
        self._ledger = ledger
        self._attempt = attempt
        self._draft: tuple[str, str | None] = ("", None)
        self._todos: Sequence[Todo] = ()
        self._draft_changed = asyncio.Event()
        self._meter = Meter(ledger, attempt.request, attempt.policy)
        self._slots = slots
        self._one_question = asyncio.Lock()

    async def run(self, agent: Agent, workspaces: WorkspaceProvider, changed: Wakeup) -> Outcome:
        """Run the agent. It is ended early if the request is closed or given to another attempt."""
        async with asyncio.TaskGroup() as tasks:
            with incidents.collecting() as seen:
                work = tasks.create_task(self._work(agent, workspaces))
            watch = tasks.create_task(self._until_outdated(changed))
            drafts = tasks.create_task(self._publish_drafts())
            await asyncio.wait([work, watch], return_when=asyncio.FIRST_COMPLETED)
            for task in (work, watch, drafts):
                task.cancel()
        if seen.refused:
            await self._ledger.write(attempts.note_refused_hosts, self._attempt, seen.refused)
        if work.cancelled():
            return Interruption("outdated", self._meter.usage)
        return seen.judge(work.result())

    async def _work(self, agent: Agent, workspaces: WorkspaceProvider) -> Outcome:
        attempt, ledger = self._attempt, self._ledger
        try:
            async with ledger.clock.timeout(attempt.policy.timeout.total_seconds()) as limit:
                if self.errand and self.errand.control is not Control.COMMANDS:
                    outcome = await self._run_errand(self.errand, agent, workspaces)
                    return await errands.conclude(ledger, attempt, self.errand, outcome)
                if command := queued_command(attempt.request):
                    return await branches.carry_out(ledger, attempt, command, workspaces)
                async with workspaces.enter(self, branches.left_branch(attempt)) as workspace:
                    self.workspace = replace(workspace, earlier=attempt.earlier_folders)
                    self.show("")  # whatever preparing the workspace showed is over
                    self._attempt = branches.oriented(attempt, self, workspaces)
                    outcome = await self._take_turn(agent)
                    if isinstance(workspaces, Reviews):
                        return await branches.conclude(ledger, attempt, self, workspaces, outcome)
                    return outcome
        except LaunchFailed as failed:
            return failed.outcome
        except LedgerError:
            raise
        except Exception as error:
            if limit.expired():
                return TimedOut(self._meter.usage)
            log.debug("unexpected fault in an agent adapter", exc_info=error)
            return Failure(f"{type(error).__name__}: {error}")

    async def _run_errand(
        self, errand: Errand, agent: Agent, workspaces: WorkspaceProvider
    ) -> Outcome:
        """Have the agent list its models or compact. Neither may give a new thread its worktree."""
        if errand.control is Control.MODEL:
            self.workspace = Workspace(workspaces.workdir, self.folder)
            return await self._call(agent)
        self.transcript = continuity(self._attempt.thread, self._attempt.agent).transcript
        if self.transcript is None:
            return TranscriptLost("there is none")
        async with workspaces.enter(self, branches.left_branch(self._attempt)) as self.workspace:
            return await self._call(agent)

    async def _take_turn(self, agent: Agent) -> Outcome:
        attempt = self._attempt
        if self.planning and Control.PLAN not in attempt.controls.can:  # the agent was changed
            return Failure("", notice=controls_wording.CANNOT_GO_ON_PLANNING)
        if not agent.keeps_transcripts:
            self.prompt = attempt.prompt(remembers=False)
            return await self._call(agent)
        choice = continuity(attempt.thread, attempt.agent)
        outcome = await self._converse(agent, choice)
        if isinstance(outcome, TranscriptLost) and choice.transcript:
            afresh = Continuity(None, outcome.why, lost=not outcome.routine)
            outcome = await self._converse(agent, afresh)
        return outcome

    async def _converse(self, agent: Agent, choice: Continuity) -> Outcome:
        resumes = choice.transcript is not None
        log.info("transcript", request=self._attempt.request.id, resume=resumes, why=choice.why)
        self.transcript = choice.transcript
        self.prompt = self._attempt.prompt(remembers=resumes)
        outcome = await self._call(agent)
        if choice.lost and isinstance(outcome, Answer):
            return replace(outcome, text=f"{wording.FRESH_TRANSCRIPT}\n\n{outcome.text}")
        return outcome

    async def _call(self, agent: Agent) -> Outcome:
        """Have the agent work, and hold it to the limits even if it ignores them."""
        outcome = await self._meter.within_caps(agent.take_turn(self))
        if (
            isinstance(outcome, Answer)
            and len(outcome.text.encode(errors="replace")) > self.max_output
        ):
            return OverLimit(Limit.OUTPUT, outcome.usage)
        return outcome

    async def _until_outdated(self, changed: Wakeup) -> None:
        await changed.wait()
        while await self._ledger.read(requests.still_running, self._attempt.request):
            await changed.wait()

    async def _publish_drafts(self) -> NoReturn:
        interval = self._attempt.edit_interval
        await self._ledger.clock.sleep(_FIRST_DRAFT_AFTER)
        while True:
            await self._draft_changed.wait()
            async with self._one_question:  # nothing progresses while a person is asked
                self._draft_changed.clear()
            draft = wording.draft(*self._draft, self._todos)
            await self._ledger.write(attempts.show, self._attempt, draft)
            await self._ledger.clock.sleep(_UNPOSTED_EVERY if interval is None else interval)

    async def remember(self, transcript: Transcript) -> None:
        await self._ledger.write(attempts.remember, self._attempt, transcript)

    def show(self, text: str, tool: str | None = None) -> None:
        if tool:
            self._meter.tool_started()
        if (text, tool) != self._draft:
            self._draft = (text, tool)
            self._draft_changed.set()

    def show_todos(self, todos: Sequence[Todo]) -> None:
        if todos != self._todos:
            self._todos = todos
            self._draft_changed.set()

    async def offer_models(self, names: Sequence[str]) -> None:
        await errands.offer_models(self._ledger, self._attempt, names)

    def spent(self, usage: Usage, *, goes_on: bool = False) -> None:
        self._meter.report(usage, in_tool=self._draft[1] is not None)
        if goes_on:
            self._meter.tool_started()

    async def ask(self, question: Question) -> Decision:
        wait = self._attempt.policy.approval_timeout.total_seconds()
        async with self._one_question:  # or a "yes" could mean either
            decision = await approvals.ask(
                self._ledger, self._attempt.request, question, wait, self._slots.waiting
            )
        if question.is_plan and decision.granted and self.planning:
            await self._ledger.write(errands.approve_plan, self._attempt)
            self.planning = False
        return decision
