from dataclasses import replace
from datetime import timedelta

import pytest

from connector.ledger import worklists
from connector.ledger.tables import accounts
from connector.pipeline import admin
from connector.pipeline.turns import attempts
from connector.reports import status
from connector.rules.outcome import Answer, Held, HoldCause, Interruption, Transcript, Usage
from connector.rules.post import Kind
from connector.rules.thread import continuity

HOUR = 3600


def interrupted(steps, **how):
    request = steps.mention(**how)
    steps.begin(request)
    return request


@pytest.mark.parametrize(("down", "fate"), [(12 * HOUR, "queued"), (12 * HOUR + 1, "too_old")])
def test_the_window(steps, down, fate):
    request = interrupted(steps)
    steps.start(after=down)
    assert steps.fate(request) == fate


def test_only_the_eight_freshest_are_resumed_and_queued_ones_have_no_cap(steps):
    running = [interrupted(steps, ago=100 - number) for number in range(10)]
    queued = [steps.mention(ago=500) for _ in range(10)]
    steps.events.clear()
    steps.start()
    assert [*map(steps.fate, running)] == ["over_resume_limit"] * 2 + ["queued"] * 8
    assert {*map(steps.fate, queued)} == {"queued"}
    assert sorted(event.request.id for event in steps.events) == [each.id for each in running]


def test_resume_can_be_switched_off(steps):
    request = interrupted(steps)
    steps.start(resume=False)
    assert (steps.fate(request), len(steps.posts(Kind.NOTICE))) == ("interrupted", 1)


def test_the_third_unclean_death_is_the_last(steps):
    request = steps.mention()
    for attempt in (1, 2, 3):
        assert steps.begin(request).request.attempt == attempt
        steps.start()
    assert (steps.fate(request), len(steps.posts(Kind.NOTICE))) == ("too_many_attempts", 1)
    steps.do(admin.retry, steps.get(request))
    assert steps.begin(request).request.attempt == 4
    steps.start()
    assert steps.fate(request) == "queued"


def test_a_clean_shutdown_costs_no_attempt(steps):
    request = steps.mention()
    for _ in range(5):
        assert steps.begin(request)
        steps.start(clean=True)


def test_an_agent_that_the_kernel_kills_is_resumed_within_the_same_budget(steps):
    request = steps.mention()
    for fate in ("queued", "queued", "too_many_attempts"):
        steps.finish(steps.begin(request), Interruption("SIGKILL"))
        assert steps.fate(request) == fate


def test_a_culprit_takes_no_other_with_it(steps):
    culprit, bystander = steps.mention(), steps.mention()
    for _ in range(2):
        assert steps.begin(culprit) and steps.begin(bystander)
        steps.start()
    assert steps.begin(culprit)
    assert not steps.begin(bystander)
    assert steps.begin(steps.mention()), "fresh work does not wait for it"
    steps.start()
    assert steps.fate(culprit) == "too_many_attempts"
    assert steps.begin(bystander)


def test_who_stood_aside_goes_once_the_other_has_ended(steps):
    first, second = steps.mention(), steps.mention()
    for _ in range(2):
        assert steps.begin(first) and steps.begin(second)
        steps.start()
    attempt = steps.begin(first)
    assert not steps.begin(second)
    steps.finish(attempt)
    assert steps.begin(second)


def test_an_outdated_attempt_writes_nothing_but_what_it_spent(steps):
    request = steps.mention()
    old = steps.begin(request)
    steps.start()
    new = steps.begin(request)
    steps.do(attempts.show, old, "stale draft")
    steps.do(attempts.remember, old, Transcript("stale"))
    steps.finish(old, Answer("stale", usage=Usage(cost=1)))
    assert (steps.fate(request), steps.posts()) == ("running", [])
    steps.finish(new, Answer("fresh"))
    assert [post.text for post in steps.posts()] == ["fresh"]
    assert steps.do(accounts.total).cost == 1
    assert steps.begin(steps.mention(thread=request.thread)).thread.transcript_id is None


def test_a_resumed_prompt_has_the_note_and_then_the_request(steps):
    request = steps.mention("migrate the database")
    assert "interrupted" not in steps.begin(request).prompt(remembers=False)
    steps.start()
    prompt = steps.begin(request).prompt(remembers=True)
    assert "Check what is already done" in prompt
    assert prompt.endswith("migrate the database")


def test_waiting_requests_pass_the_same_gate_and_share_a_notice(steps):
    waiting = [steps.mention(thread="t") for _ in range(3)]
    steps.clock.advance(12 * HOUR + 1)
    fresh = steps.mention(thread="t")
    assert not steps.begin(waiting[0])
    assert [*map(steps.fate, waiting)] == ["too_old"] * 3
    assert len(steps.posts(Kind.NOTICE)) == 1
    assert steps.begin(fresh)


def test_a_held_request_waits_for_days_and_its_thread_is_told_once(steps):
    first, second = steps.mention(thread="t"), steps.mention(thread="t")
    resets_at = steps.clock.now() + timedelta(hours=20)
    while steps.clock.now() < resets_at:
        steps.finish(steps.begin(first), Held(HoldCause.USAGE_LIMIT, resets_at))
        steps.clock.advance(steps.do(worklists.turns.next, (), 1).wait)
    (remark,) = steps.posts()
    assert "05:30 UTC on 2026-01-06" in remark.text
    assert "usage limit" in steps.do(status.status_of, running=True).holding[0]
    assert steps.get(first).deaths == 0
    for request in (first, second):
        steps.finish(steps.begin(request))
        assert steps.fate(request) == "answered"
    assert steps.do(status.status_of, running=True).holding == []


def test_while_one_is_held_others_start_no_agent_and_are_told_too(steps):
    steps.finish(steps.begin(steps.mention()), Held(HoldCause.LOGIN))
    other = steps.mention()
    assert not steps.begin(other)
    assert (steps.get(other).attempt, len(steps.posts(Kind.REMARK))) == (0, 2)
    steps.do(admin.release)
    assert steps.begin(other)


def test_a_thread_is_told_again_once_its_held_work_is_gone(steps):
    for _ in range(2):
        steps.do(admin.release)
        request = steps.mention(thread="t")
        steps.finish(steps.begin(request), Held(HoldCause.LOGIN))
        steps.do(admin.stop, steps.get(request))
    assert len(steps.posts(Kind.REMARK)) == 2


def test_a_machine_with_a_new_name_keeps_its_transcripts(steps):
    steps.finish(steps.begin(steps.mention(thread="t")), Answer("done", Transcript("kept")))
    steps.site = replace(steps.site, host="recreated-container")
    thread = steps.begin(steps.mention(thread="t")).thread
    assert continuity(thread, "echo").transcript == Transcript("kept")


def test_one_persons_expired_login_holds_nobody_else(steps):
    steps.start(with_credentials=frozenset({"team:ana"}))
    steps.mention("1on1", thread="mine")
    steps.finish(steps.begin(steps.mention(thread="mine")), Held(HoldCause.LOGIN))
    assert steps.begin(steps.mention())


@pytest.mark.parametrize(
    ("cap", "fates"),
    [
        ("cost_per_person_per_day", ["over_limit", "running"]),
        ("cost_per_day", ["over_limit", "over_limit"]),
    ],
)
def test_a_days_cap_gives_a_notice_until_midnight(steps, cap, fates):
    steps.start(**{cap: 2.0})
    for left in (2.0, 1.0):
        attempt = steps.begin(steps.mention())
        assert attempt.budget.dollars == left
        steps.finish(attempt, Answer("done", usage=Usage(10, 20, 1.0)))
    asked = [steps.mention(by=name) for name in ("ana", "ben")]
    for request in asked:
        steps.begin(request)
    assert [*map(steps.fate, asked)] == fates
    assert "day may cost $2." in steps.posts(Kind.NOTICE)[0].text
    steps.clock.advance(15 * HOUR)
    assert steps.begin(steps.mention())


def test_a_requests_cap_spans_its_attempts(steps):
    steps.policy = replace(steps.policy, cost_per_request=1.0)
    steps.start()
    request = steps.mention()
    steps.finish(steps.begin(request), Interruption("SIGKILL", Usage(cost=0.75)))
    assert steps.begin(request).budget.dollars == 0.25
