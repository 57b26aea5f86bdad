import os

import pytest
from hypothesis import settings

pytest_plugins = [
    "tests.support.ledgers",
    "tests.support.postgres",
    "tests.support.process",
    "tests.support.synapse",
]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _nobodys_settings(monkeypatch, tmp_path):
    """No test may meet the configuration or the state of whoever runs it."""
    for name in [name for name in os.environ if name.startswith("CONNECTOR_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg-config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "xdg-state"))
