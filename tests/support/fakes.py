"""A chat and an agent that a test steers."""

import asyncio
from collections import defaultdict, deque
from dataclasses import dataclass, replace

from connector.ports import Post, Refused, Sent, TooLarge
from connector.rules.message import Message
from connector.rules.outcome import Answer, Transcript


@dataclass
class Shown:
    post: Post
    versions: list[str]

    @property
    def text(self):
        return self.versions[-1]


class LoseResponse(Exception):
    """As a fault of `send`: the chat stores the post, and we never hear of it."""


class FakeChat:
    """Like a real one, it stores a repeated post twice."""

    follow_ups = True
    edit_interval = 2.0
    part_length = 10**6

    def __init__(self, clock):
        self.events = []
        self.shown = []
        self.reactions = []
        self.files = {}
        self.faults = defaultdict(deque)  # by method: what its next calls raise, or wait for
        self.calls = []
        self._clock = clock
        self._news = asyncio.Event()

    def add(self, *events):
        self.events += events
        self._news.set()

    def texts(self, thread=None):
        return [each.text for each in self.shown if thread in (None, each.post.to.thread)]

    async def _call(self, method):
        self.calls.append(method)
        fault = self.faults[method].popleft() if self.faults[method] else None
        if isinstance(fault, asyncio.Event):
            await fault.wait()
        elif fault:
            raise fault

    async def listen(self, feed):
        while True:
            self._news.clear()
            await self._call("listen")
            read = feed.checkpoint["read"] if feed.checkpoint else 0
            await feed.deliver(self.events[read:], {"read": len(self.events)})
            await self._news.wait()

    async def history(self, before, limit):
        await self._call("history")
        said = [e for e in self.events if isinstance(e, Message) and e.thread == before.thread]
        return said[: [message.message_id for message in said].index(before.message_id)][-limit:]

    def split(self, markdown):
        size = self.part_length
        return [markdown[start : start + size] for start in range(0, len(markdown), size)]

    async def send(self, post):
        try:
            await self._call("send")
        except LoseResponse:
            self.shown.append(Shown(post, [post.text]))
            raise
        self.shown.append(Shown(post, [post.text]))
        return Sent(str(len(self.shown) - 1), self._clock.now())

    async def find(self, post):
        await self._call("find")
        keys = [each.post.key for each in self.shown]
        return Sent(str(keys.index(post.key)), self._clock.now()) if post.key in keys else None

    async def edit(self, post, message_id):
        await self._call("edit")
        self.shown[int(message_id)].versions.append(post.text)

    async def react(self, to, signal):
        await self._call("react")
        self.reactions.append((to.message_id, signal))

    async def download(self, attachment, max_bytes):
        content = self.files.get(attachment.name)
        if content is None:
            raise Refused("a sign-in page came instead")
        if len(content) > max_bytes:
            raise TooLarge("too large")
        return content

    async def look_up(self, pointer):
        await self._call("look_up")
        whole = next(e for e in self.events if e.message_id == pointer.message_id)
        return None if whole.text == "draft" else replace(whole, pointer=False)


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
