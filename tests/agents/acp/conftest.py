import pytest

from connector.testing import Orphans
from tests.support.acp import Bench
from tests.support.claude import in_bare_environment
from tests.support.model import Model

pytest.register_assert_rewrite("tests.agents.acp.controls")


@pytest.fixture
async def orphans():
    async with Orphans() as orphans:
        yield orphans


@pytest.fixture
async def real(request, tmp_path):
    """The real program that the test is parametrized with, and its scripted model."""
    program = request.param()
    with in_bare_environment(tmp_path):
        async with Model(program.dialect()) as model:
            bench = Bench(tmp_path, program.table(model, tmp_path / "home"))
            bench.program, bench.model = program, model
            yield bench
            await bench.aclose()
