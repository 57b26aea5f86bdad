"""Fixtures for a ledger. Whatever uses `desk` runs on both databases."""

import contextlib

import pytest

from connector.ledger.store import Ledger
from connector.testing import FakeClock
from tests.support.desk import Desk
from tests.support.rig import Rig


@pytest.fixture(params=["sqlite", "postgresql"])
def ledger(request, tmp_path):
    sqlite = request.param == "sqlite"
    where = tmp_path / "ledger.db" if sqlite else request.getfixturevalue("postgres_url")
    with Ledger.open(where, FakeClock()) as opened:
        yield opened


@pytest.fixture
def desk(ledger, tmp_path):
    made = Desk(ledger, tmp_path)
    made.start()
    return made


@pytest.fixture
async def rig(tmp_path):
    with Ledger.open(tmp_path / "ledger.db", FakeClock()) as ledger:
        async with contextlib.aclosing(Rig(ledger, tmp_path)) as made:
            yield made
