"""A judge that cannot fail proves nothing."""

import time
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from connector.pipeline.turns.recovery import FETCH_CUT_SHORT
from connector.rules import asking, wording
from connector.rules.question import Decision, Question
from connector.rules.request import Closing, Reason
from connector.testing import BotPost
from tests.chaos import judge
from tests.chaos.clocks import HostClock
from tests.chaos.faults import Fault
from tests.chaos.hits import Hits, in_true_time
from tests.chaos.hosts import ATTEMPTS
from tests.chaos.judge import Causes, Mention, Reply, Verdict

ANSWER = "job1 line 1 of 1"
FIRST, SECOND = "job1 line 1 of 2", "job1 line 2 of 2"
FAILED = wording.closed(Closing(Reason.AGENT_FAILED))
GAVE_UP = wording.closed(Closing(Reason.TOO_MANY_ATTEMPTS, "3"))
QUESTION = Question("Run this command?", "deploy job1")
OPEN = asking.text(QUESTION)
APPROVED = asking.with_outcome(OPEN, asking.outcome(QUESTION, Decision(True), "Ana"))
OVERRULED = asking.with_outcome(OPEN, asking.outcome(QUESTION, Decision(False, words="x"), "Ana"))
YES, THUMBS_UP, NO = (
    Reply("slack", "t", True),
    Reply("slack", "t", True, True),
    Reply("slack", "t", False),
)


def mention(job="job1", kind="quick", thread="t", admitted=True):
    return Mention(job, kind, "slack", thread, job, admitted)


def verdict_on(*texts, mentions=(mention(),), replies=(), **causes):  # noqa: B008 (it is frozen)
    posts = [BotPost("t", str(number), text) for number, text in enumerate(texts)]
    return judge.judge(mentions, {"slack": posts}, Causes(**causes), replies)


def violations(verdict):
    return [name for name, found in verdict.violations.items() for _ in found]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ([ANSWER], []),
        ([FIRST, SECOND], []),
        ([wording.DRAFT_SUPERSEDED, ANSWER], []),
        ([], [judge.LOST]),
        ([FIRST], [judge.LOST]),
        ([SECOND, FIRST], [judge.LOST]),
        ([wording.DRAFT_SUPERSEDED], [judge.LOST]),
        ([ANSWER, ANSWER], [judge.TWICE]),
        ([FIRST, FIRST, SECOND], [judge.TWICE]),
        ([ANSWER, "Hello"], [judge.UNREQUESTED]),
        ([ANSWER, GAVE_UP], [judge.UNREQUESTED]),
        ([ANSWER, *[wording.DRAFT_SUPERSEDED] * 2], [judge.UNREQUESTED]),
        ([wording.draft(ANSWER, None), ANSWER], [judge.HALF_WRITTEN]),
        ([wording.DRAFT_PAUSED], [judge.HALF_WRITTEN, judge.LOST]),
        ([wording.draft("", "deploy job1"), ANSWER], [judge.HALF_WRITTEN]),
        ([APPROVED, ANSWER], []),
        ([APPROVED], [judge.LOST]),
        ([OPEN, ANSWER], [judge.STANDING]),
        ([APPROVED.replace("job1", "job2"), ANSWER], [judge.UNREQUESTED]),
        ([ANSWER, wording.POST_STUCK], [judge.UNREQUESTED]),
        ([GAVE_UP], [judge.NO_CAUSE]),
        ([FAILED], [judge.NO_CAUSE]),
    ],
)
def test_what_follows_one_mention(texts, expected):
    verdict = verdict_on(*texts)

    assert violations(verdict) == expected
    assert verdict.is_clean == (not expected)


@pytest.mark.parametrize(
    ("openings", "files", "expected"),
    [(1, 1, []), (1, 0, [judge.LOST]), (2, 1, [judge.TWICE]), (1, 2, [judge.TWICE])],
)
def test_a_long_answer_is_one_opening_and_one_file(openings, files, expected):
    whole = f"{FIRST}\n{SECOND}"
    posts = [BotPost("t", "1", wording.opening(whole))] * openings
    posts += [BotPost("t", "2", "", file=whole.encode())] * files

    assert violations(judge.judge([mention()], {"slack": posts})) == expected


def test_an_answer_to_a_stranger_is_unrequested():
    assert violations(verdict_on(ANSWER, mentions=[mention(admitted=False)])) == [judge.UNREQUESTED]


def test_an_answer_in_another_thread_is_no_answer():
    verdict = verdict_on(ANSWER, mentions=[mention(thread="other")])

    assert violations(verdict) == [judge.LOST, judge.UNREQUESTED]


def test_notices_count_apart_from_answers_and_by_cause():
    asked = [mention(), mention("job2", "failing"), mention("job3"), mention("job4", "failing")]
    gave_up = Closing(Reason.TOO_MANY_ATTEMPTS, "3")
    notice = wording.notice({2: gave_up, 3: gave_up, 4: Closing(Reason.AGENT_FAILED)})

    verdict = verdict_on(ANSWER, notice, mentions=asked, battered={"job2", "job3"})

    assert verdict.is_clean
    assert (verdict.answers, verdict.notices) == (1, {judge.GAVE_UP: 2, judge.FAILED: 1})


BOTH = f"{ANSWER}\n\njob2 line 1 of 1"


@pytest.mark.parametrize(
    ("texts", "steered_into", "expected"),
    [
        ([BOTH], {}, []),
        ([ANSWER], {"job2": "job1"}, [judge.LOST]),
        ([BOTH, "job2 line 1 of 1"], {}, [judge.TWICE]),
        ([FAILED], {"job2": "job1"}, []),
        ([FAILED], {}, [judge.LOST]),
        ([], {"job2": "job1"}, [judge.LOST] * 2),
        ([FAILED, FAILED], {"job2": "job1"}, [judge.UNREQUESTED]),
        ([OVERRULED, FAILED], {}, []),
        ([APPROVED, FAILED], {}, [judge.LOST]),
    ],
)
def test_what_follows_a_mention_and_its_follow_up(texts, steered_into, expected):
    asked = [mention(kind="failing"), mention("job2")]

    assert violations(verdict_on(*texts, mentions=asked, steered_into=steered_into)) == expected


def test_a_shared_answer_counts_for_each_mention_that_it_covers():
    verdict = verdict_on(BOTH, mentions=[mention(), mention("job2")])

    assert (verdict.answers, verdict.shared) == (2, 1)


@pytest.mark.parametrize("remark", [asking.TOO_LATE, wording.MENTION_ME])
@pytest.mark.parametrize(
    ("replies", "times", "is_clean"), [([YES], 1, True), ([YES], 2, False), ([THUMBS_UP], 1, False)]
)
def test_a_reply_in_words_may_draw_one_remark(remark, replies, times, is_clean):
    assert verdict_on(ANSWER, *[remark] * times, replies=replies).is_clean == is_clean


def test_a_question_that_keeps_its_buttons_is_left_standing():
    posts = [BotPost("t", "1", APPROVED, buttons=("Yes",)), BotPost("t", "2", ANSWER)]

    assert violations(judge.judge([mention()], {"slack": posts})) == [judge.STANDING]


@pytest.mark.parametrize(
    ("shown", "asked", "replies", "approved", "expected"),
    [
        (2, 2, [YES, THUMBS_UP], 2, []),
        (2, 1, [YES], 1, [judge.ASKED_TWICE]),
        (1, 1, [NO], 1, [judge.UNAPPROVED]),
        (2, 2, [YES], 2, [judge.UNAPPROVED]),
        (1, 1, [Reply("slack", "other", True)], 1, [judge.UNAPPROVED]),
    ],
)
def test_each_question_shown_was_put_and_each_approval_given(
    shown, asked, replies, approved, expected
):
    verdict = verdict_on(*[APPROVED] * shown, ANSWER)

    judge.judge_questions(verdict, [mention()], replies, ["job1"] * asked, ["job1"] * approved)

    assert violations(verdict) == expected


def test_turns_for_strangers_and_side_by_side_in_a_thread_are_violations():
    asked = [mention(), mention("job2"), mention("job3", thread="u", admitted=False)]
    verdict = Verdict()

    judge.judge_turns(verdict, asked, ["job1", "job3"], [("job2", "job1"), ("job3", "job1")])

    assert violations(verdict) == [judge.UNASKED_TURNS, judge.TWO_AGENTS]


@pytest.mark.parametrize(
    ("steps", "killed", "justified"),
    [
        (["running"] * ATTEMPTS, "connector", True),
        (["running", "asked"] * ATTEMPTS, "connector", True),
        (["running"] * (ATTEMPTS - 1), "connector", False),
        ([FETCH_CUT_SHORT] * (ATTEMPTS - 1), "connector", True),
        ([FETCH_CUT_SHORT] * (ATTEMPTS - 1), "worker", False),
        ([FETCH_CUT_SHORT] * (ATTEMPTS - 2) + ["running"], "connector", False),
        (["queued"] * ATTEMPTS, "connector", False),
    ],
)
def test_only_kills_of_its_turns_and_fetches_excuse_giving_up(steps, killed, justified):
    history = enumerate(["queued", *steps, "closed"])
    faults = [Fault(killed, True, at + 0.4, at + 0.6, hits_turns=True) for at in range(20)]

    assert Hits.of("job1", history, faults).justify_giving_up is justified


def test_a_step_taken_by_a_wrong_clock_is_given_its_true_time(tmp_path):
    clock = HostClock(tmp_path / "clock")
    clock.set(-300)
    now = time.time() + 1
    step = SimpleNamespace(what="running", at=datetime.fromtimestamp(now - 300, UTC))

    assert [*in_true_time([step], [clock], now - 1)] == [
        [(pytest.approx(now, abs=0.01), "running")]
    ]


def test_a_time_that_a_clock_showed_twice_is_read_both_ways():
    clock = SimpleNamespace(true_times=lambda reading: [reading, reading - 10])
    steps = [SimpleNamespace(what="running", at=datetime.fromtimestamp(at, UTC)) for at in (20, 21)]

    histories = in_true_time(steps, [clock], 0)

    assert [[at for at, _ in each] for each in histories] == [[10, 11], [10, 21], [20, 21]]
