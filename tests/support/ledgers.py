"""Fixtures for a ledger. Whatever uses `steps` runs on both databases."""

import contextlib

import pytest

from connector.ledger.engine.ledger import Ledger
from connector.testing import FakeClock
from tests.support.pipeline import Pipeline
from tests.support.steps import Steps


@pytest.fixture(params=["sqlite", "postgresql"])
def ledger(request, tmp_path):
    sqlite = request.param == "sqlite"
    where = tmp_path / "ledger.db" if sqlite else request.getfixturevalue("postgres_url")
    with Ledger.open(where, FakeClock(), lease=600) as opened:  # a busy machine may pause a test
        yield opened


@pytest.fixture
def steps(ledger, tmp_path):
    made = Steps(ledger, tmp_path)
    made.start()
    return made


@pytest.fixture
async def pipeline(tmp_path):
    with Ledger.open(tmp_path / "ledger.db", FakeClock()) as ledger:
        async with contextlib.aclosing(Pipeline(ledger, tmp_path)) as made:
            yield made


@pytest.fixture
async def pipeline_on_both(ledger, tmp_path):
    async with contextlib.aclosing(Pipeline(ledger, tmp_path)) as made:
        yield made
