import pytest

from tests.chaos.__main__ import summary
from tests.chaos.run import Plan, run
from tests.support import synapse


@pytest.mark.slow
@pytest.mark.skipif(not synapse.PYTHON.exists(), reason="Synapse is not in .tools/synapse")
async def test_a_short_chaos_run_keeps_the_promise(tmp_path):
    result = await run(Plan(tmp_path, seed=3, kills=8))

    assert result.verdict.is_clean, summary(result)
    assert sum(fault.is_kill for fault in result.faults) == 8
    asked = sum(mention.admitted for mention in result.mentions)
    assert result.verdict.answers + result.verdict.notices.total() == asked
