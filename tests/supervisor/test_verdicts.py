import signal

import pytest

from connector.supervisor import verdicts
from connector.supervisor.records import read_deaths
from connector.supervisor.verdicts import Deaths, Health


def test_the_first_restart_is_at_once_and_later_ones_back_off_to_a_minute():
    assert [verdicts.pause(n) for n in range(1, 10)] == [0, 1, 2, 4, 8, 16, 32, 60, 60]
    assert verdicts.pause(10**6) == 60


@pytest.mark.parametrize(
    ("now", "kept", "left"),
    [(1003, 5, 5), (1008, 5, 0), (1600, 5, 0), (1601, 0, 0), (0, 5, 8)],
    ids=["mid-pause", "pause over", "last second", "forgotten", "clock set back"],
)
def test_a_new_supervisor_carries_the_back_off_on(now, kept, left):
    deaths, pause = verdicts.carried_over(Deaths(5, 1000), now)
    assert (deaths.in_a_row, pause) == (kept, left)


@pytest.mark.parametrize("content", [b"", b"[]", b"{}", b'{"in_a_row": "x", "last_at": 1}'])
def test_a_damaged_count_is_no_count(tmp_path, content):
    (tmp_path / "supervisor.json").write_bytes(content)
    assert read_deaths(tmp_path) == Deaths()


def test_health():
    assert verdicts.health(60, [], 60) is Health.WELL
    assert verdicts.health(60.1, [], 60) is Health.FROZEN
    assert verdicts.health(0, ["matrix feed"], 60) is Health.STALLED
    assert verdicts.health(180, [], 60, starting=True) is Health.WELL
    assert verdicts.health(180.1, [], 60, starting=True) is Health.FROZEN


def test_a_night_asleep_counts_as_a_moment():
    assert verdicts.time_awake(0.3, tick=1) == 0.3
    assert verdicts.time_awake(8 * 3600, tick=1) == 2


@pytest.mark.parametrize(
    ("status", "held_the_ledger", "final"),
    [(2, False, True), (2, True, True), (4, False, True), (4, True, False)]
    + [(status, False, False) for status in (0, 1, -2, -9)],
)
def test_only_a_configuration_error_or_another_connector_is_final(status, held_the_ledger, final):
    assert verdicts.is_final(status, held_the_ledger=held_the_ledger) is final


@pytest.mark.parametrize(
    ("status", "before", "after", "cause"),
    [
        (-signal.SIGKILL, 0, 1, "out of memory"),
        (-signal.SIGKILL, 3, 3, "SIGKILL"),
        (-signal.SIGKILL, None, None, "SIGKILL"),
        (-signal.SIGSEGV, 0, 1, "SIGSEGV"),
        (-40, 0, 0, "signal 40"),
        (1, 0, 1, "exit code 1"),
    ],
)
def test_cause_of_death(status, before, after, cause):
    assert verdicts.cause_of_death(status, before, after) == cause
