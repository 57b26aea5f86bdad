"""Carries what is steered into a turn from the ledger to its agent, on whichever host that runs."""

import asyncio
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from connector.ledger.engine.async_ledger import AsyncLedger, Wakeup
from connector.ledger.engine.transaction import Topic
from connector.pipeline.turns import steering
from connector.pipeline.turns.attempts import Attempt
from connector.ports import Inbox
from connector.rules import prompt
from connector.rules.ids import RequestId
from connector.rules.steering import can_be_steered


@dataclass(frozen=True, slots=True)
class _Given:
    """A request's words, as the agent was last given them."""

    text: str
    key: str | None = None  # None if they were in the prompt
    earlier: "_Given | None" = None  # what the agent has if these are taken back


class Relay:
    def __init__(self, ledger: AsyncLedger, attempt: Attempt) -> None:
        self._ledger = ledger
        self._attempt = attempt
        self._given: dict[RequestId, _Given] = {}
        self._heard: dict[RequestId, str] = {}  # and not yet recorded
        self._wakeup: Wakeup | None = None

    @asynccontextmanager
    async def into(self, inbox: Inbox) -> AsyncIterator[None]:
        attempt = self._attempt
        self._given = {each.id: _Given(each.text) for each in (attempt.request, *attempt.steered)}
        relaying = asyncio.create_task(self._relay(inbox))
        try:
            yield
        finally:
            relaying.cancel()
            await asyncio.wait([relaying])
        if not relaying.cancelled():
            relaying.result()
        await self._record()

    def heard(self, key: str) -> None:
        for request_id, given in self._given.items():
            if given.key == key:
                self._heard[request_id] = given.text
                if self._wakeup:
                    self._wakeup.set()

    async def _relay(self, inbox: Inbox) -> None:
        head = self._attempt.request
        if not can_be_steered(head, self._attempt.policy):
            return
        with self._ledger.wakeup(Topic.ATTEMPTS) as wakeup:
            self._wakeup = wakeup
            while present := await self._ledger.read(steering.present_words, head):
                for request_id in self._given | present:
                    given, text = self._given.get(request_id), present.get(request_id)
                    if given is None or given.text != text:
                        await self._pass_on(inbox, request_id, text)
                await self._record()
                await wakeup.wait()

    async def _pass_on(self, inbox: Inbox, request_id: RequestId, text: str | None) -> None:
        """Give the agent a request's present words. `text` is None if it was deleted or stopped."""
        known = self._given.get(request_id)
        while known and known.key and await inbox.take_back(known.key):
            known = known.earlier
        key = str(uuid.uuid4())
        if text is None:
            del self._given[request_id]
        else:
            self._given[request_id] = _Given(text, key, known)
        if known or text is not None:
            before = known.text if known else None
            await inbox.put(key, prompt.steer(self._attempt.request, before, text))

    async def _record(self) -> None:
        if heard := dict(self._heard):
            await self._ledger.write(steering.note_heard, self._attempt.request, heard)
            self._heard = dict(self._heard.items() - heard.items())
