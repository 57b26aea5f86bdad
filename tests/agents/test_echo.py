import subprocess
import sys

import pytest

from connector import plugins
from connector.agents.echo import EchoAgent
from connector.testing import FakeTurn

OPENING = """
import asyncio, pathlib, sys
from connector.app import adapters
from connector.clock import Clock
from connector.config import loading
from connector.config.sources import Sources
from tests.support.agents import open_agent

sources = Sources(None, pathlib.Path(sys.argv[1]), {"agent": {"kind": sys.argv[2], "model": "m"}})
settings = loading.load(sources)
settings.secrets(), settings.ignored()
asyncio.run(adapters.end_leftovers(sources.state_dir))
open_agent(settings.agent_in(""), adapters.launcher_for(sources, settings, Clock()))
print(*sys.modules)
"""


async def test_it_repeats_the_request_and_says_how_to_choose_a_real_agent(tmp_path):
    answer = await EchoAgent().take_turn(FakeTurn("Hello", tmp_path))
    assert answer.text.startswith("Hello\n")
    assert "not a real agent" in answer.text and "--agent claude" in answer.text


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["echo", "claude"])
def test_no_other_agent_and_nothing_heavy_is_imported(tmp_path, pytestconfig, kind):
    argv = [sys.executable, "-c", OPENING, tmp_path, kind]
    loaded = set(subprocess.check_output(argv, cwd=pytestconfig.rootpath, text=True).split())
    agents = {name for name in plugins.agents.names() if f"connector.agents.{name}" in loaded}
    assert agents == {kind}
    assert not loaded & {"psutil", "claude_agent_sdk", "acp"}
