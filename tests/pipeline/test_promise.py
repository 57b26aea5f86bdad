"""Whatever happens, in whatever order: each admitted mention ends in one answer or a notice."""

import asyncio
import shutil
import tempfile
from collections import Counter, deque
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    rule,
    run_state_machine_as_test,
)

from connector.errors import ConnectorError
from connector.ledger.engine.ledger import Ledger
from connector.pipeline import admin
from connector.pipeline.conversation import approvals
from connector.pipeline.intake import admission
from connector.pipeline.outbox.sender import Outbox
from connector.pipeline.turns import attempts, steering
from connector.ports import Attachment, Edit, Reaction, Refused, Throttled, Unavailable
from connector.rules import wording
from connector.rules.message import Withdrawal
from connector.rules.outcome import Answer, Failure, Held, HoldCause, Interruption
from connector.rules.post import Kind, PostState
from connector.rules.question import Question
from connector.rules.request import UNFINISHED, Closing, Phase, Reason, State
from connector.rules.secrets import Secrets
from connector.testing import FakeChat, FakeClock, LoseResponse
from tests.support.steps import CHAT, Steps, allow

PEOPLE = st.sampled_from(["ana", "ana", "ben", "eve"])
SPANS = st.sampled_from([0, 0, 30, 3600, 5 * 3600, 13 * 3600])
THREADS = st.sampled_from("aabc")
COMMANDS = ["stop", "retry", "plan", "plan off", "new", "push", "compact"]
WORDS = st.sampled_from(["and this", "and that", "yes", "no", *COMMANDS])
REPLIES = st.sampled_from(["yes", "no, wait", "👍"])
ANSWERED_WITHOUT_A_POST = ("Stopped.", "Going ahead.", "Understood: no.")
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
    def __init__(self, empty_ledger, history):
        super().__init__()
        self.history = history  # every kind of step that any request has taken
        self.opened = ExitStack()
        folder = Path(self.opened.enter_context(tempfile.TemporaryDirectory()))
        shutil.copy(empty_ledger, folder / "ledger.db")
        ledger = self.opened.enter_context(Ledger.open(folder / "ledger.db", FakeClock()))
        self.steps = Steps(ledger, folder)
        self.steps.start(resume_limit=2, controls={"": {"can": ["steer", "plan", "compact"]}})
        self.loop = self.opened.enter_context(asyncio.Runner())
        self.chat = FakeChat(ledger.clock)
        self.outbox = Outbox(Inline(self.steps), CHAT, self.chat, Secrets())
        self.said = []
        self.attempts = []  # outdated ones stay, and may try to finish at any time
        self.mention("ana", "a", ago=0)
        self.start_agents()

    def say(self, *words, **facts):
        self.said.append(self.steps.message(*words, **facts))
        self.steps.hear(self.said[-1])

    def running_turn(self):
        """The latest attempt's request. If that has ended, try to begin another first."""
        if self.steps.get(self.attempts[-1].request).state is not State.RUNNING:
            self.say(by=min(self.steps.policy.allow).partition(":")[2], thread="a")
            self.start_agents()
        return self.attempts[-1].request

    @rule(by=PEOPLE, thread=THREADS, ago=SPANS)
    def mention(self, by, thread, ago):
        self.say(by=by, thread=thread, ago=ago)

    @rule(by=PEOPLE, thread=THREADS, words=WORDS, after_a_file=st.booleans())
    def interject(self, by, thread, words, after_a_file):
        if after_a_file:
            self.say("", by=by, thread=thread, attachments=(Attachment("a.png", 1, {}),))
        self.say(words, by=by, thread=thread)

    @rule(index=INDEX, by=PEOPLE, words=WORDS)
    def edit(self, index, by, words):
        message, now = self.said[-1 - index % len(self.said)], self.steps.clock.now()
        where = {"channel": message.channel, "message_id": message.message_id}
        self.steps.hear(Edit(**where, editor=by, text=words, made_at=now))

    @rule(heard=st.booleans())
    def steer(self, heard):
        turn = self.running_turn()
        self.say("and also", by=turn.sender, thread=turn.thread)
        if heard:
            words = self.steps.do(steering.present_words, turn) or {}
            self.steps.do(steering.note_heard, turn, words)

    @rule(other=st.none() | PEOPLE, reply=REPLIES, early=st.booleans())
    def ask_and_reply(self, other, reply, early):
        """An early reply comes before the chat has told us that it has the question."""
        turn = self.running_turn()
        by = other or turn.sender
        self.ask_or_draft(asks=True)
        if not early:
            self.send()
        if reply == "👍":
            on = {"channel": "general", "message_id": str(len(self.chat.shown) - (not early))}
            now = self.steps.clock.now()
            self.steps.hear(Reaction(**on, sender=by, sender_name=by, made_at=now, emoji=reply))
        else:
            self.say(reply, by=by, thread=turn.thread)

    @rule(index=INDEX, action=st.sampled_from([admin.stop, admin.retry]))
    def stop_or_retry(self, index, action):
        with suppress(ConnectorError):  # it is in no state for that
            self.steps.do(action, self.steps.requests()[index % len(self.said)])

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

    @rule(index=INDEX, deleted=st.sampled_from([False, False, True]))
    def repeat_or_delete(self, index, deleted):
        message = self.said[index % len(self.said)]
        self.steps.hear(Withdrawal(message.channel, message.message_id) if deleted else message)

    @rule()
    def start_agents(self):
        self.steps.brief()
        for request in self.steps.requests():
            if request.phase and (attempt := self.steps.begin(request)):
                for each in (attempt.request, *attempt.steered):
                    assert allow(*each.writers) <= self.steps.policy.allow
                assert attempt.request.attempt == request.attempt + 1
                self.attempts.append(attempt)

    @rule(index=INDEX, outcome=OUTCOMES)
    def finish(self, index, outcome):
        self.steps.finish(self.attempts[-1 - index % len(self.attempts)], outcome)

    @rule()
    def answer_and_be_refused(self):
        self.steer(heard=True)
        self.steps.finish(self.attempts[-1])
        self.send(refuse=True)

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
        self.each_busy_thread_has_one_head(requests)
        answers = Counter(p.request_id for p in posts if p.kind is Kind.ANSWER and not is_lost(p))
        closed = {request.id for request in requests if request.state is State.CLOSED}
        for request in requests:
            answered = request.state is State.ANSWERED
            shares = answered and request.steered_into
            assert shares not in closed
            expected = answered and not shares and request.answer not in ANSWERED_WITHOUT_A_POST
            assert answers[request.id] == expected
            if request.admitted_by is None:
                assert all(post.request_id != request.id for post in posts)
            elif request.reason not in (None, Reason.WITHDRAWN):
                sentence = wording.closed(Closing(request.reason, request.detail))
                # A file may have joined words in another thread, as in a direct chat.
                told = {r.thread_id for r in requests if r.id in (request.id, request.steered_into)}
                here = (post for post in posts if post.thread_id in told)
                assert any(post.kind is Kind.NOTICE and sentence in post.text for post in here)

    @invariant()
    def no_post_is_shown_twice(self):
        keys = [shown.post.key for shown in self.chat.shown]
        assert len(keys) == len(set(keys))

    @invariant()
    def only_the_asker_can_approve(self):
        decided = [event for event in self.steps.events if event.what in ("granted", "denied")]
        assert all(event.detail == f"by {event.request.person}" for event in decided)

    def each_busy_thread_has_one_head(self, requests):
        busy = [r for r in requests if r.state in (State.QUEUED, State.RUNNING)]
        assert sorted(r.thread for r in busy if r.phase) == sorted({r.thread for r in busy})
        assert all((r.state is State.RUNNING) == (r.phase is Phase.WORKING) for r in busy)
        assert all(allow(*r.writers) <= self.steps.policy.allow for r in busy)

    def teardown(self):
        """Left in peace, everything ends."""
        with self.opened:
            for _ in range(2 * len(self.said)):
                if not any(request.state in UNFINISHED for request in self.steps.requests()):
                    break
                self.hold_or_release(held=False)
                self.start_agents()
                while self.attempts:
                    self.steps.finish(self.attempts.pop())
            assert {r.state for r in self.steps.requests()} <= {State.ANSWERED, State.CLOSED}
            for _ in range(2 * len(self.steps.posts())):
                if not any(post.due_at for post in self.steps.posts()):
                    break
                self.send()
            self.history.update(event.what for event in self.steps.events)
            self.history.update(request.reason for request in self.steps.requests())
            self.the_promise_holds()
            self.no_post_is_shown_twice()
            for post in self.steps.posts():
                assert post.state in (PostState.SENT, PostState.ABANDONED)
                if post.state is PostState.SENT:
                    assert self.chat.shown[int(post.messages[0])].text == post.text


@pytest.mark.slow
def test_the_promise_holds_whatever_happens(tmp_path):
    empty, history = tmp_path / "empty.db", set()
    with Ledger.open(empty, FakeClock()):
        pass  # each example starts from a copy, which is quicker than migrating
    size = settings(max_examples=20, stateful_step_count=30)
    run_state_machine_as_test(lambda: Promise(empty, history), settings=size)
    assert history >= {"steered", "heard", "asked", Reason.UNDELIVERABLE}, "the walk is too tame"
