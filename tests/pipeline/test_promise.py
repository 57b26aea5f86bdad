"""Whatever happens, in whatever order: each admitted mention ends in one answer or a notice."""

import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from connector.ledger.store import Ledger
from connector.pipeline import handoff, operator
from connector.rules import wording
from connector.rules.message import Withdrawal
from connector.rules.outcome import Answer, Failure, Held, HoldCause, Interruption
from connector.rules.post import Kind
from connector.rules.request import Closing, Place, Reason, State
from connector.testing import FakeClock
from tests.support.desk import Desk, allow

PEOPLE = st.sampled_from(["ana", "ana", "ben", "eve"])
SPANS = st.sampled_from([0, 0, 30, 3600, 5 * 3600, 13 * 3600])
INDEX = st.integers(0, 99)
OUTCOMES = st.sampled_from(
    [Answer("done"), Failure("no"), Interruption("9"), Held(HoldCause.LOGIN)]
)


class Promise(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.opened = ExitStack()
        folder = Path(self.opened.enter_context(tempfile.TemporaryDirectory()))
        ledger = self.opened.enter_context(Ledger.open(folder / "ledger.db", FakeClock()))
        self.desk = Desk(ledger, folder)
        self.desk.start(resume_limit=2)
        self.said = []
        self.attempts = []  # outdated ones stay, and may try to finish at any time

    @rule(by=PEOPLE, thread=st.sampled_from("abc"), ago=SPANS)
    def mention(self, by, thread, ago):
        self.said.append(self.desk.message(by=by, thread=thread, ago=ago))
        self.desk.hear(self.said[-1])

    @precondition(lambda self: self.said)
    @rule(index=INDEX, deleted=st.sampled_from([False, False, True]))
    def repeat_or_delete(self, index, deleted):
        message = self.said[index % len(self.said)]
        self.desk.hear(Withdrawal(message.channel, message.message_id) if deleted else message)

    @rule()
    def start_agents(self):
        self.desk.brief()
        for request in self.desk.requests():
            if attempt := self.desk.begin(request):
                assert request.person in self.desk.policy.allow
                assert attempt.request.attempt == request.attempt + 1
                self.attempts.append(attempt)

    @precondition(lambda self: self.attempts)
    @rule(index=INDEX, outcome=OUTCOMES)
    def finish(self, index, outcome):
        self.desk.finish(self.attempts[-1 - index % len(self.attempts)], outcome)

    @rule(down=SPANS, clean=st.booleans(), allowed=st.sets(PEOPLE, min_size=1))
    def restart(self, down, clean, allowed):
        self.desk.start(after=down, clean=clean, allow=allow(*allowed))

    @rule(held=st.sampled_from([False, False, True]))
    def hold_or_release(self, held):
        self.desk.do(operator.hold if held else operator.release)
        self.desk.do(handoff.hand_off_held)

    @invariant()
    def the_promise_holds(self):
        requests, posts = self.desk.requests(), self.desk.posts()
        assert len(requests) == len(self.said)
        answers = Counter(post.request_id for post in posts if post.kind is Kind.ANSWER)
        for request in requests:
            assert answers[request.id] == (request.state is State.ANSWERED)
            if request.admitted_by is None:
                assert all(post.request_id != request.id for post in posts)
            elif request.reason not in (None, Reason.WITHDRAWN):
                sentence = wording.closed(Closing(request.reason, request.detail))
                here = (post for post in posts if post.thread_id == request.thread_id)
                assert any(post.kind is Kind.NOTICE and sentence in post.text for post in here)

    @invariant()
    def each_busy_thread_has_one_front(self):
        busy = [r for r in self.desk.requests() if r.state in (State.QUEUED, State.RUNNING)]
        assert sorted(r.thread for r in busy if r.place) == sorted({r.thread for r in busy})
        assert all((r.state is State.RUNNING) == (r.place is Place.WORKING) for r in busy)
        assert all(r.person in self.desk.policy.allow for r in busy)

    def teardown(self):
        """Left in peace, everything ends."""
        with self.opened:
            self.hold_or_release(held=False)
            for _ in range(len(self.said) + 1):
                self.start_agents()
                while self.attempts:
                    self.desk.finish(self.attempts.pop())
            assert {r.state for r in self.desk.requests()} <= {State.ANSWERED, State.CLOSED}
            self.the_promise_holds()


TestPromise = Promise.TestCase
TestPromise.settings = settings(max_examples=30, stateful_step_count=25)
