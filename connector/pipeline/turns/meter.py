"""Records what a turn spends as the agent reports it, and ends the turn when a cap is used up."""

import asyncio
import contextlib
from collections.abc import Awaitable

from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import accounts
from connector.rules import gate
from connector.rules.outcome import Limit, Outcome, OverLimit, Usage
from connector.rules.policy import Policy
from connector.rules.request import Request

_TO_ANSWER = 10.0  # seconds for an agent to hand over an answer that is paid for already


class Meter:
    def __init__(self, ledger: AsyncLedger, request: Request, policy: Policy) -> None:
        self.usage: Usage | None = None
        self._ledger = ledger
        self._request = request
        self._policy = policy
        self._reported = asyncio.Event()
        self._goes_on = asyncio.Event()

    def report(self, usage: Usage, *, in_tool: bool) -> None:
        """Take the attempt's usage so far."""
        self.usage = usage
        self._reported.set()
        if not in_tool:
            self._goes_on.clear()

    def tool_started(self) -> None:
        """Note that the model's last call was no answer, so that another is sure to follow."""
        self._goes_on.set()

    async def within_caps(self, turn: Awaitable[Outcome]) -> Outcome:
        """Await the turn, but end it once there is nothing left to spend."""
        cap = asyncio.timeout(None)

        async def enforce() -> None:
            await self._until_used_up()
            cap.reschedule(0)

        try:
            async with cap:
                enforcing = asyncio.create_task(enforce())
                try:
                    return await turn
                finally:
                    enforcing.cancel()
        except TimeoutError:
            if cap.expired():
                return OverLimit(Limit.COST, self.usage)
            raise

    async def _until_used_up(self) -> None:
        """Return once a cap is used up, by this turn or by those beside it."""
        while True:
            await self._reported.wait()
            self._reported.clear()
            assert self.usage is not None
            if await self._ledger.write(_record, self._request, self.usage, self._policy):
                break
        with contextlib.suppress(TimeoutError):
            async with self._ledger.clock.timeout(_TO_ANSWER):
                await self._goes_on.wait()


def _record(tx: Tx, request: Request, usage: Usage, policy: Policy) -> bool:
    """Returns whether nothing is left to spend."""
    accounts.record(tx, request, usage)
    left = gate.budget(accounts.spent(tx, request), policy)
    return left is not None and left.dollars <= 0
