import pytest

from tests.console.example import open_console


@pytest.fixture
async def console(tmp_path):
    async with open_console(tmp_path / "ledger.db") as opened:
        yield opened
