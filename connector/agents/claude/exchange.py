"""One exchange with a running Claude Code, from the prompt to the outcome."""

import asyncio
import signal
import uuid
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from claude_agent_sdk import (
    AssistantMessage,
    ClaudeAgentOptions,
    ClaudeSDKClient,
    HookMatcher,
    Message,
    RateLimitEvent,
    ResultError,
    ResultMessage,
    SystemMessage,
)

from connector.agents.claude.approvals import Approvals
from connector.agents.claude.draft import ClaudeDraft
from connector.agents.claude.inbox import ClaudeInbox
from connector.agents.claude.planning import Planning
from connector.agents.claude.spend import Spend
from connector.agents.claude.transport import ChildTransport
from connector.ports import (
    Answer,
    Child,
    Clock,
    Context,
    Control,
    Errand,
    Failure,
    Held,
    HoldCause,
    Interruption,
    Limit,
    Outcome,
    OverLimit,
    Transcript,
    TranscriptLost,
    Turn,
    unexpected_exit,
)
from connector.rules.controls_wording import NOT_COMPACTED, not_in_project

HOLDS = {
    "authentication_failed": HoldCause.LOGIN,
    "oauth_org_not_allowed": HoldCause.LOGIN,
    "cloud_credential_error": HoldCause.LOGIN,
    "billing_error": HoldCause.USAGE_LIMIT,
    "rate_limit": HoldCause.USAGE_LIMIT,
    "server_error": HoldCause.OUTAGE,
    "overloaded": HoldCause.OUTAGE,
}
CAUGHT_SIGNALS = {128 + number: -number for number in (signal.SIGHUP, signal.SIGTERM)}
SAVE_SECONDS = 5
RESULT_SECONDS = 0.5  # to wait for the result after a stop, which may take two in all


class ClaudeExchange:
    def __init__(
        self,
        turn: Turn,
        transcript_id: str,
        child: Child,
        clock: Clock,
        approvals: Approvals,
        planning: Planning,
    ) -> None:
        self._turn = turn
        self._transcript_id = transcript_id
        self._child = child
        self._clock = clock
        self._transport = ChildTransport(child)
        self._inbox = ClaudeInbox(turn, self._transport)
        self._spend = Spend(turn, self._transport)
        self._draft = ClaudeDraft()
        self._planning = planning
        while_planning = [HookMatcher(hooks=[planning.before_tool])] if turn.planning else []
        self._options = ClaudeAgentOptions(
            can_use_tool=partial(planning.decide, self._draft, approvals.decide),
            hooks={
                "Stop": [HookMatcher(hooks=[self._inbox.before_stop])],
                "PreToolUse": while_planning,
            },
        )
        self._compacted = False
        self._api_error: str | None = None
        self._resets_at: datetime | None = None
        self._cut_short: Outcome | None = None

    async def run(self) -> Outcome:
        client = ClaudeSDKClient(self._options, self._transport)
        try:
            outcome = await self._connect(client) or await self._converse(client)
        finally:
            await client.disconnect()
        # With its input closed, it finishes the transcript and exits.
        with suppress(TimeoutError):
            async with self._clock.timeout(SAVE_SECONDS):
                await self._child.exited.wait()
        return replace(outcome, usage=self._spend.usage)

    async def _connect(self, client: ClaudeSDKClient) -> Outcome | None:
        try:
            await client.connect()
        except Exception as error:  # the SDK's own time-out is a bare Exception
            if self._turn.transcript and isinstance(error, ResultError):
                return TranscriptLost(f"it cannot be loaded: {'; '.join(error.errors)}")
            return self._broken(error)
        if self._turn.credentials is not None and await _on_operators_key(client):
            return Held(HoldCause.LOGIN)
        return None

    async def _converse(self, client: ClaudeSDKClient) -> Outcome:
        turn, offered = self._turn, await client.get_server_info() or {}
        await turn.offer_models([each["value"] for each in offered.get("models", ())])
        command = None
        match turn.errand:
            case Errand(Control.MODEL):
                return Answer("")
            case Errand(Control.COMPACT):
                command = "/compact"
            case Errand(Control.COMMANDS, name, arguments):
                # Not its built-in ones: `/config`, for one, rewrites the operator's settings.
                own = [each for each in offered.get("commands", ()) if not each.get("builtin")]
                if name not in (each["name"] for each in own):
                    return not_in_project(name)
                command = f"/{name} {arguments}".rstrip()
        if turn.transcript is None:
            await turn.remember(Transcript(self._transcript_id))
        await self._planning.leave_if_over(client)
        await self._spend.start()
        await self._transport.send_prompt(str(uuid.uuid4()), turn.prompt, command)
        following = asyncio.create_task(self._spend.follow())
        try:
            async with turn.steering(self._inbox):
                outcome = await self._read(client)
        finally:
            following.cancel()
        if not isinstance(outcome, Answer):
            return outcome
        if command == "/compact":  # its figures for the context are off until the next turn
            return outcome if self._compacted else replace(outcome, text=NOT_COMPACTED)
        return replace(outcome, context=await self._context())

    async def _context(self) -> Context | None:
        # Without "summary", it would ask the model's API to count some twenty parts.
        match await self._transport.control("get_context_usage", detail="summary"):
            case {"totalTokens": int(used), "maxTokens": int(size)}:
                return Context(used, size)
        return None

    async def _read(self, client: ClaudeSDKClient) -> Outcome:
        try:
            async for message in client.receive_messages():
                if isinstance(message, ResultMessage):
                    outcome = self._cut_short or self._conclude(message)
                    if not await self._inbox.another_result_follows():
                        return outcome
                    if not isinstance(outcome, Answer):
                        self._interrupt(outcome)  # or it would work on, unseen
                        return outcome
                if not self._cut_short:
                    self._follow(message)
        except asyncio.CancelledError:
            await self._report_spend()
            raise
        except Exception as error:
            return self._cut_short or self._broken(error)
        return self._cut_short or unexpected_exit(0, self._child.errors)

    def _follow(self, message: Message) -> None:
        match message:
            case AssistantMessage(error=str(error), parent_tool_use_id=None):
                self._api_error = error
            case RateLimitEvent(rate_limit_info=info) if info.status == "rejected":
                if info.resets_at:
                    self._resets_at = datetime.fromtimestamp(info.resets_at, UTC)
            case SystemMessage(subtype="api_retry", data={"error_status": 401, "attempt": tries}):
                if tries > 1:  # the first retry may have renewed the login; the rest take minutes
                    self._interrupt(Held(HoldCause.LOGIN))
            case SystemMessage(subtype="compact_boundary"):
                self._compacted = True
            case _ if self._draft.add(message):
                if self._draft.size > self._turn.max_output:
                    self._interrupt(OverLimit(Limit.OUTPUT))
                else:
                    self._turn.show(self._draft.text, self._draft.tool)
                    self._turn.show_todos(self._draft.todos)

    def _interrupt(self, outcome: Outcome) -> None:
        """End the turn as `outcome`. Interrupted, unlike killed, it still reports its spend."""
        self._cut_short = outcome
        self._transport.interrupt()

    async def _report_spend(self) -> None:
        """Have a cancelled turn give its result, which says exactly what it has spent."""
        self._interrupt(Interruption("cancelled"))
        with suppress(TimeoutError):
            await asyncio.wait_for(self._transport.has_result.wait(), RESULT_SECONDS)

    def _conclude(self, result: ResultMessage) -> Outcome:
        if not result.is_error:
            earlier = self._turn.transcript  # a compaction adds no message
            mark = self._draft.last_id or (earlier.mark if earlier else None)
            return Answer(self._draft.answer, Transcript(result.session_id, mark))
        if result.subtype == "error_max_budget_usd":
            return OverLimit(Limit.COST)
        if (result.terminal_reason or "").startswith("aborted"):
            return Interruption("the agent was interrupted by a signal")
        if cause := HOLDS.get(self._api_error or ""):
            return Held(cause, self._resets_at if cause is HoldCause.USAGE_LIMIT else None)
        too_long = result.terminal_reason == "prompt_too_long" or result.api_error_status == 413
        if too_long and self._turn.transcript and self._draft.last_id is None:
            return TranscriptLost("it is too large for the model")
        return Failure(result.result or "; ".join(result.errors or [result.subtype]))

    def _broken(self, error: Exception) -> Outcome:
        if self._child.flooded:
            return OverLimit(Limit.OUTPUT)
        if code := self._child.returncode:
            return unexpected_exit(CAUGHT_SIGNALS.get(code, code), self._child.errors)
        return Failure(f"the exchange with the agent broke off: {error}")


async def _on_operators_key(client: ClaudeSDKClient) -> bool:
    """Whether it fell back on the key that the operator's `/login` saved. No setting hides that."""
    account = (await client.get_server_info() or {}).get("account", {})
    has_own = account.get("tokenSource", "none") != "none" or "subscriptionType" in account
    return account.get("apiKeySource") == "/login managed key" and not has_own
