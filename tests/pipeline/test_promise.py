"""Whatever happens, in whatever order: each admitted mention ends in one answer or a notice."""

import asyncio
import tempfile
from collections import Counter, deque
from contextlib import ExitStack, suppress
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from connector.errors import ConnectorError
from connector.ledger.engine.ledger import Ledger
from connector.pipeline import admin
from connector.pipeline.conversation import approvals
from connector.pipeline.intake import admission
from connector.pipeline.outbox.sender import Outbox
from connector.pipeline.turns import attempts
from connector.ports import Refused, Throttled, Unavailable
from connector.rules import wording
from connector.rules.message import Withdrawal
from connector.rules.outcome import Answer, Failure, Held, HoldCause, Interruption
from connector.rules.post import Kind, PostState
from connector.rules.question import Question
from connector.rules.request import Closing, Phase, Reason, State
from connector.rules.secrets import Secrets
from connector.testing import FakeChat, FakeClock, LoseResponse
from tests.support.steps import CHAT, Steps, allow

PEOPLE = st.sampled_from(["ana", "ana", "ben", "eve"])
SPANS = st.sampled_from([0, 0, 30, 3600, 5 * 3600, 13 * 3600])
INDEX = st.integers(0, 99)
OUTCOMES = st.sampled_from(
    [Answer("done"), Failure("no"), Interruption("9"), Held(HoldCause.LOGIN)]
)
FAULTS = st.sampled_from([None, None, LoseResponse(), Unavailable("502"), Throttled("429")])


def is_lost(post):
    return post.state is PostState.ABANDONED


class Inline:
    """Gives the real outbox its transactions at once, on this thread."""

    def __init__(self, steps):
        self._steps, self.clock = steps, steps.clock

    async def write(self, step, *args):
        return self._steps.do(step, *args)

    read = write

    async def confirm_leadership(self):
        pass


class Promise(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.opened = ExitStack()
        folder = Path(self.opened.enter_context(tempfile.TemporaryDirectory()))
        ledger = self.opened.enter_context(Ledger.open(folder / "ledger.db", FakeClock()))
        self.steps = Steps(ledger, folder)
        self.steps.start(resume_limit=2)
        self.loop = self.opened.enter_context(asyncio.Runner())
        self.chat = FakeChat(ledger.clock)
        self.outbox = Outbox(Inline(self.steps), CHAT, self.chat, Secrets())
        self.said = []
        self.attempts = []  # outdated ones stay, and may try to finish at any time

    @rule(by=PEOPLE, thread=st.sampled_from("abc"), ago=SPANS)
    def mention(self, by, thread, ago):
        self.said.append(self.steps.message(by=by, thread=thread, ago=ago))
        self.steps.hear(self.said[-1])

    @rule(by=PEOPLE, thread=st.sampled_from("abc"), words=st.sampled_from(["stop", "yes", "no"]))
    def interject(self, by, thread, words):
        self.said.append(self.steps.message(words, by=by, thread=thread))
        self.steps.hear(self.said[-1])

    @precondition(lambda self: self.said)
    @rule(index=INDEX, action=st.sampled_from([admin.stop, admin.retry]))
    def stop_or_retry(self, index, action):
        with suppress(ConnectorError):  # it is in no state for that
            self.steps.do(action, self.steps.requests()[index % len(self.said)])

    @precondition(lambda self: self.attempts)
    @rule(asks=st.booleans())
    def ask_or_draft(self, asks):
        if asks:
            self.steps.do(approvals._put, self.attempts[-1].request, Question("May I?"))
        else:
            self.steps.do(attempts.show, self.attempts[-1], "so far")

    @rule(fault=FAULTS, refuse=st.sampled_from([False] * 5 + [True]))
    def send(self, fault=None, refuse=False):
        for method in ("send", "edit"):
            self.chat.faults[method] = deque([Refused("403") if refuse else fault])
        self.steps.clock.advance(61)
        batch = self.loop.run(self.outbox._next(frozenset(), 8))
        for delivery in batch.items:
            self.loop.run(self.outbox._deliver(delivery))

    @rule(fault=st.sampled_from([Unavailable("403"), Refused("403")]), span=SPANS)
    def stay_broken(self, fault, span):
        for _ in range(3):
            self.chat.faults["find"] = deque([fault] * 8)
            self.send(Unavailable("403"))
            self.steps.clock.advance(span)
        self.chat.faults.clear()

    @precondition(lambda self: self.said)
    @rule(index=INDEX, deleted=st.sampled_from([False, False, True]))
    def repeat_or_delete(self, index, deleted):
        message = self.said[index % len(self.said)]
        self.steps.hear(Withdrawal(message.channel, message.message_id) if deleted else message)

    @rule()
    def start_agents(self):
        self.steps.brief()
        for request in self.steps.requests():
            if attempt := self.steps.begin(request):
                assert request.person in self.steps.policy.allow
                assert attempt.request.attempt == request.attempt + 1
                self.attempts.append(attempt)

    @precondition(lambda self: self.attempts)
    @rule(index=INDEX, outcome=OUTCOMES)
    def finish(self, index, outcome):
        self.steps.finish(self.attempts[-1 - index % len(self.attempts)], outcome)

    @rule(down=SPANS, clean=st.booleans(), allowed=st.sets(PEOPLE, min_size=1))
    def restart(self, down, clean, allowed):
        self.steps.start(after=down, clean=clean, allow=allow(*allowed))

    @rule(held=st.sampled_from([False, False, True]))
    def hold_or_release(self, held):
        self.steps.do(admin.hold if held else admin.release)
        self.steps.do(admission.hand_off_admitted)

    @invariant()
    def the_promise_holds(self):
        requests, posts = self.steps.requests(), self.steps.posts()
        assert len(requests) == len(self.said)
        answers = Counter(p.request_id for p in posts if p.kind is Kind.ANSWER and not is_lost(p))
        for request in requests:
            # A stop that stops something is answered by the stopped request's notice.
            expected = request.state is State.ANSWERED and request.answer != "Stopped."
            assert answers[request.id] == expected
            if request.admitted_by is None:
                assert all(post.request_id != request.id for post in posts)
            elif request.reason not in (None, Reason.WITHDRAWN):
                sentence = wording.closed(Closing(request.reason, request.detail))
                here = (post for post in posts if post.thread_id == request.thread_id)
                assert any(post.kind is Kind.NOTICE and sentence in post.text for post in here)

    @invariant()
    def no_post_is_shown_twice(self):
        keys = [shown.post.key for shown in self.chat.shown]
        assert len(keys) == len(set(keys))

    @invariant()
    def only_the_asker_can_approve(self):
        decided = [event for event in self.steps.events if event.what in ("granted", "denied")]
        assert all(event.detail == f"by {event.request.person}" for event in decided)

    @invariant()
    def each_busy_thread_has_one_head(self):
        busy = [r for r in self.steps.requests() if r.state in (State.QUEUED, State.RUNNING)]
        assert sorted(r.thread for r in busy if r.phase) == sorted({r.thread for r in busy})
        assert all((r.state is State.RUNNING) == (r.phase is Phase.WORKING) for r in busy)
        assert all(r.person in self.steps.policy.allow for r in busy)

    def teardown(self):
        """Left in peace, everything ends."""
        with self.opened:
            self.hold_or_release(held=False)
            for _ in range(len(self.said) + 1):
                self.start_agents()
                while self.attempts:
                    self.steps.finish(self.attempts.pop())
            assert {r.state for r in self.steps.requests()} <= {State.ANSWERED, State.CLOSED}
            for _ in range(2 * len(self.steps.posts())):
                self.send()
            self.the_promise_holds()
            self.no_post_is_shown_twice()
            for post in self.steps.posts():
                assert post.state in (PostState.SENT, PostState.ABANDONED)
                if post.state is PostState.SENT:
                    assert self.chat.shown[int(post.messages[0])].text == post.text


TestPromise = Promise.TestCase
TestPromise.settings = settings(max_examples=30, stateful_step_count=30)
