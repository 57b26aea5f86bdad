from contextlib import AsyncExitStack

import pytest

from tests.support.basecamp.world import basecamp_world, trust_no_authority
from tests.support.matrix import matrix_world
from tests.support.slack.world import slack_world


@pytest.fixture(autouse=True)
def _scratch_home(monkeypatch, tmp_path):
    """No test may meet the service, or the logins, of whoever runs it."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    trust_no_authority(monkeypatch, tmp_path / "no-certificates")


@pytest.fixture
def homeserver(request):
    """Synapse is started only for a test that opens a Matrix world."""
    return lambda: request.getfixturevalue("synapse")


@pytest.fixture
async def open_world(homeserver):
    async with AsyncExitStack() as opened:

        async def world(name, **options):
            if name == "matrix":
                return await opened.enter_async_context(matrix_world(homeserver()))
            make = {"slack": slack_world, "basecamp": basecamp_world}[name]
            return await opened.enter_async_context(make(**options))

        yield world
