import psutil
import pytest

from connector.system import linux, memory
from connector.system.memory import Budget, shortage

GIB = 2**30


@pytest.mark.parametrize(
    ("left", "total", "short"),
    [
        (GIB, 10 * GIB, False),
        (GIB - 1, 10 * GIB, True),
        (4 * GIB, 128 * GIB, False),
        (4 * GIB - 1, 128 * GIB, True),
        (GIB // 2, GIB, False),
    ],
)
def test_pressure_takes_less_than_both_floors(left, total, short):
    assert bool(shortage([Budget(left, total)], 0.1, 4 * GIB)) is short


def test_a_floor_of_zero_switches_it_off():
    assert shortage([Budget(0, GIB)], 0, 4 * GIB) is None


def test_a_roomy_cgroup_does_not_hide_a_full_machine():
    budgets = [Budget(400 * 10**6, 10**9, "the cgroup"), Budget(500 * 10**6, 24 * 10**9)]
    assert "500 MB of the machine's 24 GB" in shortage(budgets, 0.1, 4 * GIB)


def test_the_cgroup_counts_where_there_is_one(monkeypatch):
    monkeypatch.setattr(linux, "limited_cgroups", lambda: [linux.Cgroup(10**8, 95 * 10**6)])
    assert memory.available() == (5 * 10**6, 10**8)
    assert memory.pressure(0.1, 4 * GIB) == (
        "memory is low: 5 MB of the cgroup's 100 MB is available"
    )


def test_this_machine_can_be_read():
    left, total = memory.available()
    assert 0 < left < total <= psutil.virtual_memory().total
