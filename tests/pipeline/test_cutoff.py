import pytest

from connector import logs
from connector.ledger.tables import notes
from connector.pipeline import admin
from connector.pipeline.intake import admission
from connector.rules.post import Kind

MINUTE, HOUR = 60, 3600


@pytest.mark.parametrize(
    ("ago", "fate"),
    [
        (2 * MINUTE, "queued"),
        (HOUR, "queued"),
        (4 * HOUR, "queued"),
        (4 * HOUR + 1, "before_this_run"),
    ],
)
def test_this_runs_admission_gets_the_catch_up_window(steps, ago, fate):
    assert steps.fate(steps.mention(ago=ago)) == fate


@pytest.mark.parametrize(
    ("ago", "fate"),
    [(MINUTE, "queued"), (MINUTE + 1, "before_this_run"), (HOUR, "before_this_run")],
)
def test_an_earlier_runs_admission_gets_only_the_grace(steps, ago, fate):
    steps.do(admin.hold)
    request = steps.mention()
    steps.do(notes.set_hold, False)
    steps.start(after=ago)
    assert steps.fate(request) == fate


def test_runs_are_told_apart_by_id_though_they_start_in_the_same_instant(steps):
    steps.do(admin.hold)
    earlier = steps.mention(ago=HOUR)
    steps.start()
    ours = steps.mention(ago=HOUR)
    steps.do(admin.release)
    steps.do(admission.hand_off_admitted)
    assert [steps.fate(earlier), steps.fate(ours)] == ["before_this_run", "queued"]


def test_the_cutoff_counts_from_the_runs_start_not_from_now(steps):
    steps.clock.advance(8 * HOUR)
    assert steps.fate(steps.mention(ago=11 * HOUR)) == "queued"


def test_the_log_line_carries_the_cutoff(steps, monkeypatch):
    lines = []
    monkeypatch.setattr(logs, "log", type("Log", (), {"info": lambda *a, **k: lines.append(k)}))
    steps.mention(ago=5 * HOUR)
    logs.log_event(steps.events[-1])
    assert lines[0]["reason"] == "before_this_run"
    assert "2026-01-05T05:30:00Z" in lines[0]["detail"]


def test_a_queued_request_is_past_the_cutoff_for_good(steps):
    request = steps.mention()
    steps.start(after=6 * HOUR)
    assert steps.begin(request)


def test_a_hold_outlasts_a_restart_and_release_alone_hands_nothing_off(steps):
    steps.do(admin.hold)
    request = steps.mention()
    steps.start(after=HOUR)
    assert steps.fate(request) == "admitted"
    steps.do(admin.release)
    assert steps.fate(request) == "admitted"


def test_requests_that_close_together_share_a_notice_even_across_commits(steps):
    steps.hear(*(steps.message(thread="old", ago=5 * HOUR) for _ in range(3)))
    steps.mention(thread="old", ago=5 * HOUR)
    steps.mention(thread="other", ago=5 * HOUR)
    old, other = steps.posts(Kind.NOTICE)
    assert "3 requests" in old.text
    assert old.thread_id != other.thread_id


def test_one_stop_covers_all_that_is_held_in_its_thread(steps):
    steps.do(admin.hold)
    steps.hear(steps.message(thread="t"), steps.message(thread="t"))
    steps.start(after=1)
    steps.mention("stop", thread="t")
    assert [post.text for post in steps.posts()] == ["Stopped. This goes for 2 requests here."]


def test_retry_ignores_age_and_uses_new_keys(steps):
    request = steps.mention(ago=48 * HOUR)
    steps.do(admin.retry, steps.get(request))
    steps.finish(steps.begin(request))
    notice, answer = steps.posts()
    assert (steps.fate(request), answer.text) == ("answered", "done")
    assert notice.key != answer.key


async def test_a_whole_run_counts_its_first_instant_as_its_own(pipeline):
    """The clock stands still, so admission has exactly the run's start time."""
    say = pipeline.steps.message
    pipeline.chat.add(
        say("opener", thread="older", ago=9 * HOUR, addressed=False),
        say("too early", ago=4 * HOUR + 1),
        say("in the channel", ago=HOUR),
        say("in the thread", thread="older", ago=HOUR, opens_thread=False),
    )
    await pipeline.start()
    notice, *answers = pipeline.chat.texts()
    assert "before my restart" in notice
    assert sorted(answers) == ["re: in the channel", "re: in the thread"]


async def test_release_hands_off_in_a_live_run(pipeline):
    await pipeline.start()
    await pipeline.do(admin.hold)
    await pipeline.say("wait")
    assert pipeline.chat.texts() == []
    await pipeline.do(admin.release)
    assert pipeline.chat.texts() == ["re: wait"]
