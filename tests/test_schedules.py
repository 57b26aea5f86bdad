from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from connector.clock import Clock
from connector.config import loading
from connector.config.sources import Sources
from connector.errors import UsageError
from connector.ledger.engine.ledger import Ledger
from connector.ledger.tables import local, requests, runs
from connector.pipeline.intake import schedules
from connector.rules.policy import Policy
from connector.rules.schedule import Cron
from connector.testing import FakeClock
from tests.support.process import eventually

BERLIN = ZoneInfo("Europe/Berlin")
HOUR = 3600


def at(text):
    return datetime.fromisoformat(f"2026-{text}Z")


def firings(line, start, end, zone=UTC):
    return [f"{m:%m-%d %H:%M}" for m in sorted(Cron.parse(line, zone).between(at(start), at(end)))]


@pytest.mark.parametrize(
    ("weekday", "days"),
    [
        ("0", "Sun"),
        ("7", "Sun"),
        ("1", "Mon"),
        ("1-5", "Mon Tue Wed Thu Fri"),
        ("MON-fri", "Mon Tue Wed Thu Fri"),
        ("sun-tue", "Mon Tue Sun"),
        ("fri-sun", "Fri Sat Sun"),
        ("6,0", "Sat Sun"),
        ("*/2", "Tue Thu Sat Sun"),
    ],
)
def test_weekdays_are_numbered_as_cron_numbers_them(weekday, days):
    week = Cron.parse(f"0 9 * * {weekday}").between(at("01-05 00:00"), at("01-11 23:59"))
    assert " ".join(f"{moment:%a}" for moment in sorted(week)) == days


def test_either_day_will_do_unless_one_starts_with_a_star():
    assert firings("0 9 6 * fri", "01-01 00:00", "01-10 00:00") == [
        *("01-02 09:00", "01-06 09:00", "01-09 09:00")
    ]
    assert firings("0 9 */2 * fri", "01-01 00:00", "01-10 00:00") == ["01-09 09:00"]


def test_a_set_time_fires_once_when_the_clocks_skip_it_or_repeat_it():
    assert firings("30 2 * * *", "03-28 00:00", "03-30 12:00", BERLIN) == [
        *("03-28 01:30", "03-29 01:30", "03-30 00:30")
    ]
    assert firings("30 2 * * *", "10-24 00:00", "10-26 12:00", BERLIN) == [
        *("10-24 00:30", "10-25 00:30", "10-26 01:30")
    ]


@pytest.mark.parametrize("day", ["03-29", "10-25"])
def test_an_interval_keeps_its_pace_through_a_clock_change(day):
    expected = [f"{day} 0{hour}:{minute}" for hour in "012" for minute in ("00", "30")]
    assert firings("*/30 * * * *", f"{day} 00:00", f"{day} 02:59", BERLIN) == expected


@settings(max_examples=15)
@given(
    zone=st.sampled_from(["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"]),
    day=st.sampled_from(["03-28", "04-03", "04-04", "09-05", "10-02", "10-03", "10-24"]),
    hour=st.sampled_from([0, 1, 2, 3, 23]),
    minute=st.integers(0, 59),
)
def test_a_daily_line_fires_once_a_day_in_any_zone(zone, day, hour, minute):
    cron, moment = Cron.parse(f"{minute} {hour} * * *", ZoneInfo(zone)), at(f"{day} 00:00")
    moment = cron.next_after(moment - timedelta(days=1))
    for _ in range(4):
        following = cron.next_after(moment)
        assert timedelta(hours=23) <= following - moment <= timedelta(hours=25)
        assert cron.latest(moment, following - timedelta(seconds=1)) == moment
        moment = following


CRON_ITEMS = [
    "*",
    "*/7",
    "1",
    "0-5",
    "2,4",
    "7",
    "31",
    "1-7/9999",
    "feb",
    "fri-sun",
    "*/0",
    "٣",
    "²",
]
cron_fields = st.sampled_from(CRON_ITEMS[:6]) | st.sampled_from(CRON_ITEMS)


@settings(max_examples=60)
@given(st.lists(cron_fields, min_size=5, max_size=5).map(" ".join) | st.text("*/-,@09 x\n"))
def test_any_line_fires_or_is_refused_in_the_operators_words(line):
    try:
        cron = Cron.parse(line)
    except ValueError as error:
        assert str(error).startswith(("the ", "needs five fields", "never fires"))
    else:
        firing = cron.next_after(at("01-01 00:00"))
        assert firing > at("01-01 00:00")
        assert cron.latest(firing, firing) == firing


def load(*schedule, **more):
    base = {"cron": "@daily", "channel": "local", "prompt": "Report"}
    loaded = loading.load(Sources(flags={"schedule": [base | each for each in schedule], **more}))
    return loaded.schedule


@pytest.mark.parametrize(
    ("schedule", "said"),
    [
        ([{"cron": "0 9 * *"}], "schedule.0.cron: needs five fields"),
        ([{"cron": "0 24 * * *"}], "the hour '24' must be 0 to 23"),
        ([{"cron": "*/0 * * * *"}], "the minute '*/0' is not like"),
        ([{"cron": "0 22-2 * * *"}], "runs backwards"),
        ([{"cron": "0 0 30 feb *"}], "never fires"),
        ([{"timezone": "Berlin"}], "schedule.0.timezone: 'Berlin' is not a time zone"),
        ([{"timezone": "Europe"}], "is not a time zone"),
        ([{"prompt": " "}], "schedule.0.prompt: is empty"),
        ([{"name": "a"}, {"name": "a"}], "2 are named 'a'"),
        ([{"channel": "slack:C012AB3CD"}], "there is no [chat.slack]"),
    ],
)
def test_a_wrong_schedule_is_refused_in_plain_words(schedule, said):
    with pytest.raises(UsageError) as refusal:
        load(*schedule)
    assert said in str(refusal.value)


@pytest.mark.parametrize(("channel", "said"), [("dev", "not an id"), ("C2", "not served")])
def test_the_channel_must_be_the_id_of_a_served_one(channel, said):
    slack = {"bot_token": "xoxb-1", "app_token": "xapp-1", "channels": ["C1"]}
    with pytest.raises(UsageError, match=said):
        load({"channel": channel}, chat={"slack": slack})


def test_names_and_zones_have_defaults_and_forgive_case():
    first, second = load({}, {"prompt": "Other", "timezone": " america/new york "})
    assert first.name == load({})[0].name != second.name
    assert second.timezone == "America/New_York"


class Runs:
    """Runs of one schedule on one ledger. It is 09:30 at first."""

    def __init__(self, ledger):
        self.ledger, self.clock = ledger, ledger.clock

    def start(self, line="0 * * * *", **policy):
        self.schedule = schedules.Schedule("s", Cron.parse(line), line, "local", "local", "Go")
        policy = Policy(schedules=frozenset({"local:schedule:s"}), **policy)
        with self.ledger.write() as tx:
            runs.start(tx, tx.now, runs.Process("host", 1), policy)
            schedules.adopt(tx, [self.schedule])
        return self.after(0)

    def after(self, seconds):
        self.clock.suspend(seconds)
        with self.ledger.write() as tx:
            schedules.fire_if_due(tx, self.schedule)
        return self.fired()

    def fired(self):
        with self.ledger.read() as tx:
            made = list(requests.listed(tx))
        assert all(request.state == "queued" for request in made)
        return [f"{request.made_at:%H:%M}" for request in made]


@pytest.fixture
def life(tmp_path):
    with Ledger.open(tmp_path / "ledger.db", FakeClock()) as ledger:
        yield Runs(ledger)


def test_it_fires_once_on_time_and_never_for_times_before_it_existed(life):
    assert life.start() == []
    assert life.after(1799) == []
    assert life.after(1) == ["10:00"]
    assert life.after(0) == life.start() == ["10:00"]


def test_new_times_and_a_schedule_put_back_have_missed_nothing(life):
    life.start()
    life.clock.suspend(HOUR)
    assert life.start("15 * * * *") == []
    with life.ledger.write() as tx:
        schedules.adopt(tx, [])
    life.clock.suspend(HOUR)
    assert life.start("15 * * * *") == []


def test_after_an_outage_or_sleep_only_the_latest_missed_one_runs(life):
    life.start()
    life.clock.suspend(3 * HOUR)
    assert life.start() == ["12:00"]
    assert life.after(3 * HOUR) == ["12:00", "15:00"]


@pytest.mark.parametrize("restart", [True, False])
@pytest.mark.parametrize(("late", "fired"), [(4 * HOUR, ["10:00"]), (4 * HOUR + 1, [])])
def test_a_missed_one_runs_only_within_the_catch_up_window(life, late, fired, restart):
    life.start("0 10 * * *")
    life.clock.suspend(1800 + late)
    assert (life.start("0 10 * * *") if restart else life.after(0)) == fired


def test_no_catch_up_still_fires_on_time(life):
    life.start(catch_up=timedelta(0))
    assert life.after(1800.5) == ["10:00"]


def test_a_clock_set_back_repeats_nothing_and_revives_nothing(life):
    life.start()
    assert life.after(2 * HOUR) == ["11:00"]
    assert life.after(-HOUR) == life.after(HOUR) == ["11:00"]
    assert life.after(HOUR) == ["11:00", "12:00"]


def test_a_clock_that_was_years_ahead_does_not_silence_it(life):
    life.start()
    assert life.after(1000 * 24 * HOUR) == ["09:00"]
    life.after(-1000 * 24 * HOUR)
    assert life.after(1800) == ["09:00", "10:00"]


async def test_a_firing_missed_while_down_is_answered_in_the_channel(operator):
    missed = Clock().now() - timedelta(minutes=2)
    line = f"{missed.minute} {missed.hour} * * *"
    own = {"name": "daily", "cron": line, "timezone": "UTC", "channel": "local", "prompt": "stop"}
    operator.configure(schedule=[own])
    with operator.ledger() as ledger, ledger.write() as tx:
        runs.start(tx, missed - timedelta(hours=1), runs.Process("host", 1), Policy())
        known = schedules.Schedule("daily", Cron.parse(line), "", "local", "local", "")
        schedules.adopt(tx, [replace(known, timing=f"{line} UTC")])

    def posted():
        with operator.ledger() as ledger, ledger.read() as tx:
            return local.after(tx, 0, 10)

    await operator.start()
    (answer,) = await eventually(posted)
    assert answer.text.startswith("stop\n")  # a prompt is never a chat command
    assert [(r.sender, r.state) for r in operator.requests()] == [("schedule:daily", "answered")]


async def test_a_run_refuses_two_schedules_of_one_name(operator):
    own = {"name": "daily", "cron": "@daily", "channel": "local", "prompt": "Report"}
    operator.configure(schedule=[own, own])
    done = await operator.command("run")
    assert done.code == 2
    assert "2 are named 'daily'" in done.err
