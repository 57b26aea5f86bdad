"""A judge that cannot fail proves nothing."""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from connector.pipeline.turns.recovery import FETCH_CUT_SHORT
from connector.rules import wording
from connector.rules.request import Closing, Reason
from connector.testing import BotPost
from tests.chaos import judge
from tests.chaos.faults import Fault
from tests.chaos.hits import Hits
from tests.chaos.judge import Mention, Verdict

ANSWER = "job1 line 1 of 1"
FIRST, SECOND = "job1 line 1 of 2", "job1 line 2 of 2"
FAILED = wording.closed(Closing(Reason.AGENT_FAILED))
GAVE_UP = wording.closed(Closing(Reason.TOO_MANY_ATTEMPTS, "3"))


def mention(job="job1", kind="quick", thread="t", admitted=True):
    return Mention(job, kind, "slack", thread, job, admitted)


def verdict_on(*texts, mentions=(mention(),), battered=()):  # noqa: B008 (it is frozen)
    posts = [BotPost("t", str(number), text) for number, text in enumerate(texts)]
    return judge.judge(mentions, {"slack": posts}, battered)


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


def test_turns_for_strangers_and_side_by_side_in_a_thread_are_violations():
    asked = [mention(), mention("job2"), mention("job3", thread="u", admitted=False)]
    verdict = Verdict()

    judge.judge_turns(verdict, asked, ["job1", "job3"], [("job2", "job1"), ("job3", "job1")])

    assert violations(verdict) == [judge.UNASKED_TURNS, judge.TWO_AGENTS]


@pytest.mark.parametrize(
    ("steps", "killed", "justified"),
    [
        (["running"] * 3, "connector", True),
        (["running"] * 2, "connector", False),
        ([FETCH_CUT_SHORT] * 2, "connector", True),
        ([FETCH_CUT_SHORT] * 2, "worker", False),
        ([FETCH_CUT_SHORT, "running"], "connector", False),
        (["queued"] * 3, "connector", False),
    ],
)
def test_only_kills_of_its_turns_and_fetches_excuse_giving_up(steps, killed, justified):
    history = [
        SimpleNamespace(what=what, at=datetime.fromtimestamp(second, UTC))
        for second, what in enumerate(["queued", *steps, "closed"])
    ]
    faults = [Fault(killed, True, at + 0.4, at + 0.6, hits_turns=True) for at in range(9)]

    assert Hits.of("job1", history, faults).justify_giving_up is justified
