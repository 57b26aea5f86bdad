from contextlib import aclosing

import pytest

from connector.ledger.engine.ledger import Ledger
from connector.testing import FakeClock
from tests.console.example import TOKEN, open_console, serving
from tests.support.pipeline import Pipeline


@pytest.fixture
async def console(tmp_path):
    async with open_console(tmp_path / "ledger.db") as opened:
        yield opened


@pytest.fixture
async def team(tmp_path, page):
    """A pipeline that has started, and `page` on its console's home page."""
    with Ledger.open(tmp_path / "ledger.db", FakeClock()) as ledger:
        async with aclosing(Pipeline(ledger, tmp_path)) as pipeline:
            await pipeline.start()
            async with serving(pipeline.ledger) as pipeline.console:
                await page.go(f"{pipeline.console}/?token={TOKEN}")
                yield pipeline
