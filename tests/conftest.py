import gc
import os

import pytest
import structlog
from hypothesis import settings

pytest_plugins = [
    "tests.support.shared",
    "tests.support.tiers",
    "tests.support.ledgers",
    "tests.support.postgres",
    "tests.support.process",
    "tests.support.browser",
    "tests.support.sandbox",
    "tests.support.synapse",
    "tests.support.gitea.server",
]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# By default structlog draws each traceback with rich, locals and all, which is slow.
structlog.configure(
    processors=[
        structlog.processors.add_log_level,
        structlog.dev.ConsoleRenderer(
            colors=False, exception_formatter=structlog.dev.plain_traceback
        ),
    ]
)


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk every module that the tests have imported


@pytest.fixture(autouse=True)
def _nobodys_settings(monkeypatch, tmp_path):
    """No test may meet the configuration or the state of whoever runs it."""
    for name in [name for name in os.environ if name.startswith("CONNECTOR_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg-config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "xdg-state"))
