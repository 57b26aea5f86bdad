import importlib.util

import pytest

from tests.chaos.__main__ import summary
from tests.chaos.run import Plan, run
from tests.support import synapse
from tests.support.forks import PRELOADED


@pytest.mark.slow
@pytest.mark.skipif(not synapse.PYTHON.exists(), reason="Synapse is not in .tools/synapse")
async def test_a_short_chaos_run_keeps_the_promise(tmp_path):
    result = await run(Plan(tmp_path, seed=3, kills=8, steering=True))

    assert result.verdict.is_clean, summary(result)
    assert sum(fault.is_kill for fault in result.faults) == 8
    asked = sum(mention.admitted for mention in result.mentions)
    verdict = result.verdict
    assert verdict.answers + verdict.taken_as_replies + verdict.notices.total() == asked


@pytest.mark.slow
def test_each_module_to_preload_exists():
    assert [name for name in PRELOADED if not importlib.util.find_spec(name)] == []
