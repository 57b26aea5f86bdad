"""An agent that a test steers."""

import asyncio
from collections import deque

from connector.rules.outcome import Answer, Transcript


class Call:
    """One `take_turn`, waiting for the test to end it."""

    def __init__(self, turn):
        self.turn = turn
        self.prompt = turn.prompt
        self.transcript = turn.transcript
        self.text = turn.line["text"]
        self.outcome = asyncio.get_running_loop().create_future()

    def end(self, outcome):
        self.outcome.set_result(Answer(outcome) if isinstance(outcome, str) else outcome)

    @property
    def cancelled(self):
        return self.outcome.cancelled()


class FakeAgent:
    """Answers at once, unless the request starts with "slow"."""

    keeps_transcripts = True

    def __init__(self):
        self.calls = []
        self.outcomes = deque()  # for the next calls, in place of an answer

    async def take_turn(self, turn):
        call = Call(turn)
        self.calls.append(call)
        transcript = turn.transcript or Transcript(f"transcript-{len(self.calls)}")
        await turn.remember(transcript)
        if self.outcomes:
            outcome = self.outcomes.popleft()
            if isinstance(outcome, Exception):
                raise outcome
            return outcome
        if call.text.startswith("slow"):
            return await call.outcome
        return Answer(f"re: {call.text}", transcript)
