import pytest

from tests.support.claude import Claude, in_bare_environment
from tests.support.model import Model


@pytest.fixture
async def claude(tmp_path):
    with in_bare_environment(tmp_path):
        async with Model() as model:
            yield Claude(tmp_path, model)
