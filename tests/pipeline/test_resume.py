from dataclasses import replace
from datetime import timedelta

import pytest

from connector.ledger import accounts, due, overview
from connector.pipeline import attempts, operator
from connector.rules.outcome import Answer, Held, HoldCause, Interruption, Transcript, Usage
from connector.rules.post import Kind
from connector.rules.thread import continuity

HOUR = 3600


def interrupted(desk, **how):
    request = desk.mention(**how)
    desk.begin(request)
    return request


@pytest.mark.parametrize(("down", "fate"), [(12 * HOUR, "queued"), (12 * HOUR + 1, "too_old")])
def test_the_window(desk, down, fate):
    request = interrupted(desk)
    desk.start(after=down)
    assert desk.fate(request) == fate


def test_only_the_eight_freshest_are_resumed_and_queued_ones_have_no_cap(desk):
    running = [interrupted(desk, ago=100 - number) for number in range(10)]
    queued = [desk.mention(ago=500) for _ in range(10)]
    desk.events.clear()
    desk.start()
    assert [*map(desk.fate, running)] == ["over_resume_limit"] * 2 + ["queued"] * 8
    assert {*map(desk.fate, queued)} == {"queued"}
    assert sorted(event.request.id for event in desk.events) == [each.id for each in running]


def test_resume_can_be_switched_off(desk):
    request = interrupted(desk)
    desk.start(resume=False)
    assert (desk.fate(request), len(desk.posts(Kind.NOTICE))) == ("interrupted", 1)


def test_the_third_unclean_death_is_the_last(desk):
    request = desk.mention()
    for attempt in (1, 2, 3):
        assert desk.begin(request).request.attempt == attempt
        desk.start()
    assert (desk.fate(request), len(desk.posts(Kind.NOTICE))) == ("too_many_attempts", 1)
    desk.do(operator.retry, desk.get(request))
    assert desk.begin(request).request.attempt == 4
    desk.start()
    assert desk.fate(request) == "queued"


def test_a_clean_shutdown_costs_no_attempt(desk):
    request = desk.mention()
    for _ in range(5):
        assert desk.begin(request)
        desk.start(clean=True)


def test_an_agent_that_the_kernel_kills_is_resumed_within_the_same_budget(desk):
    request = desk.mention()
    for fate in ("queued", "queued", "too_many_attempts"):
        desk.finish(desk.begin(request), Interruption("SIGKILL"))
        assert desk.fate(request) == fate


def test_a_culprit_takes_no_other_with_it(desk):
    culprit, bystander = desk.mention(), desk.mention()
    for _ in range(2):
        assert desk.begin(culprit) and desk.begin(bystander)
        desk.start()
    assert desk.begin(culprit)
    assert not desk.begin(bystander)
    assert desk.begin(desk.mention()), "fresh work does not wait for it"
    desk.start()
    assert desk.fate(culprit) == "too_many_attempts"
    assert desk.begin(bystander)


def test_who_stood_aside_goes_once_the_other_has_ended(desk):
    first, second = desk.mention(), desk.mention()
    for _ in range(2):
        assert desk.begin(first) and desk.begin(second)
        desk.start()
    attempt = desk.begin(first)
    assert not desk.begin(second)
    desk.finish(attempt)
    assert desk.begin(second)


def test_an_outdated_attempt_writes_nothing_but_what_it_spent(desk):
    request = desk.mention()
    old = desk.begin(request)
    desk.start()
    new = desk.begin(request)
    desk.do(attempts.show, old, "stale draft")
    desk.do(attempts.remember, old, Transcript("stale"))
    desk.finish(old, Answer("stale", usage=Usage(cost=1)))
    assert (desk.fate(request), desk.posts()) == ("running", [])
    desk.finish(new, Answer("fresh"))
    assert [post.text for post in desk.posts()] == ["fresh"]
    assert desk.do(accounts.total).cost == 1
    assert desk.begin(desk.mention(thread=request.thread)).thread.transcript_id is None


def test_a_resumed_prompt_has_the_note_and_then_the_request(desk):
    request = desk.mention("migrate the database")
    assert "interrupted" not in desk.begin(request).prompt(remembers=False)
    desk.start()
    prompt = desk.begin(request).prompt(remembers=True)
    assert "Check what is already done" in prompt
    assert prompt.endswith("migrate the database")


def test_waiting_requests_pass_the_same_gate_and_share_a_notice(desk):
    waiting = [desk.mention(thread="t") for _ in range(3)]
    desk.clock.advance(12 * HOUR + 1)
    fresh = desk.mention(thread="t")
    assert not desk.begin(waiting[0])
    assert [*map(desk.fate, waiting)] == ["too_old"] * 3
    assert len(desk.posts(Kind.NOTICE)) == 1
    assert desk.begin(fresh)


def test_a_held_request_waits_for_days_and_its_thread_is_told_once(desk):
    first, second = desk.mention(thread="t"), desk.mention(thread="t")
    resets_at = desk.clock.now() + timedelta(hours=20)
    while desk.clock.now() < resets_at:
        desk.finish(desk.begin(first), Held(HoldCause.USAGE_LIMIT, resets_at))
        desk.clock.advance(desk.do(due.turns.take, (), 1).wait)
    (remark,) = desk.posts()
    assert "05:30 UTC on 2026-01-06" in remark.text
    assert "usage limit" in desk.do(overview.overview, running=True).holding[0]
    assert desk.get(first).deaths == 0
    for request in (first, second):
        desk.finish(desk.begin(request))
        assert desk.fate(request) == "answered"
    assert desk.do(overview.overview, running=True).holding == []


def test_while_one_is_held_others_start_no_agent_and_are_told_too(desk):
    desk.finish(desk.begin(desk.mention()), Held(HoldCause.LOGIN))
    other = desk.mention()
    assert not desk.begin(other)
    assert (desk.get(other).attempt, len(desk.posts(Kind.REMARK))) == (0, 2)
    desk.do(operator.release)
    assert desk.begin(other)


def test_a_thread_is_told_again_once_its_held_work_is_gone(desk):
    for _ in range(2):
        desk.do(operator.release)
        request = desk.mention(thread="t")
        desk.finish(desk.begin(request), Held(HoldCause.LOGIN))
        desk.do(operator.stop, desk.get(request))
    assert len(desk.posts(Kind.REMARK)) == 2


def test_a_machine_with_a_new_name_keeps_its_transcripts(desk):
    desk.finish(desk.begin(desk.mention(thread="t")), Answer("done", Transcript("kept")))
    desk.worker = replace(desk.worker, host="recreated-container")
    thread = desk.begin(desk.mention(thread="t")).thread
    assert continuity(thread, "echo", desk.worker.host).transcript == Transcript("kept")


def test_one_persons_expired_login_holds_nobody_else(desk):
    desk.start(with_credentials=frozenset({"team:ana"}))
    desk.mention("1on1", thread="mine")
    desk.finish(desk.begin(desk.mention(thread="mine")), Held(HoldCause.LOGIN))
    assert desk.begin(desk.mention())


@pytest.mark.parametrize(
    ("cap", "fates"),
    [
        ("cost_per_person_per_day", ["over_limit", "running"]),
        ("cost_per_day", ["over_limit", "over_limit"]),
    ],
)
def test_a_days_cap_gives_a_notice_until_midnight(desk, cap, fates):
    desk.start(**{cap: 2.0})
    for left in (2.0, 1.0):
        attempt = desk.begin(desk.mention())
        assert attempt.budget.dollars == left
        desk.finish(attempt, Answer("done", usage=Usage(10, 20, 1.0)))
    asked = [desk.mention(by=name) for name in ("ana", "ben")]
    for request in asked:
        desk.begin(request)
    assert [*map(desk.fate, asked)] == fates
    assert f"spend.{cap.removeprefix('cost_')}" in desk.posts(Kind.NOTICE)[0].text
    desk.clock.advance(15 * HOUR)
    assert desk.begin(desk.mention())


def test_a_requests_cap_spans_its_attempts(desk):
    desk.policy = replace(desk.policy, cost_per_request=1.0)
    desk.start()
    request = desk.mention()
    desk.finish(desk.begin(request), Interruption("SIGKILL", Usage(cost=0.75)))
    assert desk.begin(request).budget.dollars == 0.25
