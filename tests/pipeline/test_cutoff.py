import pytest

from connector import logs
from connector.ledger import notes
from connector.pipeline import handoff, operator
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
def test_this_runs_admission_gets_the_catch_up_window(desk, ago, fate):
    assert desk.fate(desk.mention(ago=ago)) == fate


@pytest.mark.parametrize(
    ("ago", "fate"),
    [(MINUTE, "queued"), (MINUTE + 1, "before_this_run"), (HOUR, "before_this_run")],
)
def test_an_earlier_runs_admission_gets_only_the_grace(desk, ago, fate):
    desk.do(operator.hold)
    request = desk.mention()
    desk.do(notes.set_hold, False)
    desk.start(after=ago)
    assert desk.fate(request) == fate


def test_runs_are_told_apart_by_id_though_they_start_in_the_same_instant(desk):
    desk.do(operator.hold)
    earlier = desk.mention(ago=HOUR)
    desk.start()
    ours = desk.mention(ago=HOUR)
    desk.do(operator.release)
    desk.do(handoff.hand_off_held)
    assert [desk.fate(earlier), desk.fate(ours)] == ["before_this_run", "queued"]


def test_the_cutoff_counts_from_the_runs_start_not_from_now(desk):
    desk.clock.advance(8 * HOUR)
    assert desk.fate(desk.mention(ago=11 * HOUR)) == "queued"


def test_the_log_line_carries_the_cutoff(desk, monkeypatch):
    lines = []
    monkeypatch.setattr(logs, "log", type("Log", (), {"info": lambda *a, **k: lines.append(k)}))
    desk.mention(ago=5 * HOUR)
    logs.log_event(desk.events[-1])
    assert lines[0]["reason"] == "before_this_run"
    assert "2026-01-05T05:30:00Z" in lines[0]["detail"]


def test_a_queued_request_is_past_the_cutoff_for_good(desk):
    request = desk.mention()
    desk.start(after=6 * HOUR)
    assert desk.begin(request)


def test_a_hold_outlasts_a_restart_and_release_alone_hands_nothing_off(desk):
    desk.do(operator.hold)
    request = desk.mention()
    desk.start(after=HOUR)
    assert desk.fate(request) == "admitted"
    desk.do(operator.release)
    assert desk.fate(request) == "admitted"


def test_requests_that_close_together_share_a_notice_even_across_commits(desk):
    desk.hear(*(desk.message(thread="old", ago=5 * HOUR) for _ in range(3)))
    desk.mention(thread="old", ago=5 * HOUR)
    desk.mention(thread="other", ago=5 * HOUR)
    old, other = desk.posts(Kind.NOTICE)
    assert "3 requests" in old.text
    assert old.thread_id != other.thread_id


def test_each_stop_of_a_held_request_is_told(desk):
    desk.do(operator.hold)
    desk.hear(desk.message(thread="t"), desk.message(thread="t"))
    desk.start(after=1)
    desk.mention("stop", thread="t")
    desk.mention("stop", thread="t")
    assert [post.text for post in desk.posts()] == ["Stopped."] * 2


def test_retry_ignores_age_and_uses_new_keys(desk):
    request = desk.mention(ago=48 * HOUR)
    desk.do(operator.retry, desk.get(request))
    desk.finish(desk.begin(request))
    notice, answer = desk.posts()
    assert (desk.fate(request), answer.text) == ("answered", "done")
    assert notice.key != answer.key


async def test_a_whole_run_counts_its_first_instant_as_its_own(rig):
    """The clock stands still, so admission has exactly the run's start time."""
    say = rig.desk.message
    rig.chat.add(
        say("opener", thread="older", ago=9 * HOUR, addressed=False),
        say("too early", ago=4 * HOUR + 1),
        say("in the channel", ago=HOUR),
        say("in the thread", thread="older", ago=HOUR, opens_thread=False),
    )
    await rig.start()
    notice, *answers = rig.chat.texts()
    assert "before my restart" in notice
    assert sorted(answers) == ["re: in the channel", "re: in the thread"]


async def test_release_hands_off_in_a_live_run(rig):
    await rig.start()
    await rig.do(operator.hold)
    await rig.say("wait")
    assert rig.chat.texts() == []
    await rig.do(operator.release)
    assert rig.chat.texts() == ["re: wait"]
