"""The two tiers of tests. `make check` runs `pytest --quick`, which leaves out the slow ones.

A test is slow if it uses one of the fixtures or parameters below, or is marked `slow` by hand: it
drives a stand-in server at length, or takes seconds. One that asks for a shared server only as it
runs is skipped in the quick tier.
"""

import pytest

SLOW_FIXTURES = {
    *("synapse", "gitea", "postgres", "own_postgres", "chromium"),  # servers
    *("claude", "real", "scripted", "srt"),  # agent programs
    *("operator", "orphans", "spawn", "repo"),  # other interpreters, and git
}
SLOW_PARAMETERS = {"postgresql", "claude", "acp"}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the slow tests")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: needs a server or a program, or takes seconds")
    if config.getoption("quick"):
        chosen = config.option.markexpr
        config.option.markexpr = f"({chosen}) and not slow" if chosen else "not slow"


@pytest.hookimpl(tryfirst=True)  # before `-m` selects by marker
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = item.callspec.id.split("-") if hasattr(item, "callspec") else ()
        if SLOW_FIXTURES & {*item.fixturenames} or SLOW_PARAMETERS & {*parameters}:
            item.add_marker("slow")
