"""All that is known of one attempt while it streams."""

import asyncio

from acp import schema

from connector.agents.acp.draft import AcpDraft
from connector.agents.acp.faults import Fault
from connector.agents.acp.permissions import ToolCall
from connector.ports import Context, Limit, Turn, Usage
from connector.rules.answer import all_done, todos_in

SMALL_DRAFT = 16_000  # bytes. Past this, showing every chunk would take quadratic time


class Progress:
    def __init__(self, turn: Turn, cost_before: float) -> None:
        self.draft = AcpDraft()
        self.calls: dict[str, ToolCall] = {}
        self.ran_a_command = False
        self.usage = Usage()
        self.context: Context | None = None
        self.session_cost = cost_before  # ACP reports a running total
        self.trouble: Fault | None = None  # why the agent is trying the model again
        self.error: Fault | None = None  # why it gave up, though it ends the turn as if all is well
        self.status: int | None = None  # of the model's last refusal, where an error omits it
        self.changed = asyncio.Event()  # set when `trouble` or `exceeded` changes
        self._turn = turn
        self._running: dict[str, str] = {}
        self._shown = 0
        self._estimated = 0  # tokens of the running prompt

    @property
    def did_work(self) -> bool:
        return bool(self.calls or self.draft.text)

    @property
    def tool_runs(self) -> bool:
        return bool(self._running)

    @property
    def exceeded(self) -> Limit | None:
        if self.draft.size > self._turn.max_output:
            return Limit.OUTPUT
        if self._turn.max_cost is not None and self.usage.cost > self._turn.max_cost:
            return Limit.COST
        return None

    def handle(self, update: object) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self.draft.add(text, update.message_id)
                if self.draft.size < SMALL_DRAFT or self.draft.size > self._shown * 1.02:
                    self.show()
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self._note_tool(update)
            case schema.AgentPlanUpdate(entries=entries):
                self._turn.show_todos(todos_in(each.model_dump() for each in entries))
            case schema.UsageUpdate():
                self._note_usage(update)
                return
            case schema.AgentThoughtChunk():
                pass
            case _:
                return
        if self.trouble or self.exceeded:
            self.trouble = None
            self.changed.set()

    def spend(self, more: Usage, *, goes_on: bool = False) -> None:
        self.usage += more
        self._turn.spent(self.usage, goes_on=goes_on)
        if self.exceeded:
            self.changed.set()

    def estimate(self, tokens: int) -> None:
        """Count a call whose exact figures come at the prompt's end, in case it has none."""
        self._estimated += tokens
        self._turn.spent(self.usage + Usage(input_tokens=self._estimated))

    def retrying(self, fault: Fault) -> None:
        self.trouble = fault
        self.changed.set()
        self.show()

    def show(self) -> None:
        if self.draft.size <= self._turn.max_output:
            self._shown = self.draft.size
            tool = next(reversed(self._running.values()), None)
            self._turn.show(self.draft.text, tool)

    def prompt_ended(self) -> None:
        self.draft.end_paragraph()
        self._estimated = 0
        self._running.clear()  # a call that was refused may never be reported as over

    def _note_usage(self, update: schema.UsageUpdate) -> None:
        self.context = Context(update.used, update.size) if update.size else None
        if update.cost and update.cost.currency == "USD":
            total = update.cost.amount
            restarted = total < self.session_cost  # some count from zero in each process
            self.spend(Usage(cost=total if restarted else total - self.session_cost))
            self.session_cost = total

    def _note_tool(self, update: schema.ToolCallStart | schema.ToolCallProgress) -> None:
        key = update.tool_call_id
        if key not in self.calls:
            self.draft.end_paragraph(before_tool=key)
        match update.raw_input:
            case {"todos": list(items)}:  # opencode's list is a tool's input, and no `plan` update
                self._turn.show_todos(todos := todos_in(items))
                if all_done(todos):  # what it says as it ticks off the last item is its summary
                    self.draft.keep_words_before(key)
        self.ran_a_command |= update.kind == "execute"
        before = self._running.get(key)
        if update.status in ("completed", "failed"):
            self.calls[key] = ToolCall()  # it may hold whole files
            self._running.pop(key, None)
        else:
            self.calls[key] = self.calls.get(key, ToolCall()).updated(update)
            self._running[key] = self.calls[key].title.partition("\n")[0] or "a tool"
        if self._running.get(key) != before:
            self.show()
