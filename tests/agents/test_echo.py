import subprocess
import sys

from connector.agents.echo import EchoAgent
from tests.support.turn import FakeTurn

A_TURN_AND_AN_OPENING = """
import asyncio, pathlib, sys
from connector.agents import open_agent
from connector.config.agent import AgentSettings
from connector.system.processes import end_leftovers
from tests.support.turn import FakeTurn, make_launcher

async def main(folder):
    launcher = make_launcher(folder)
    await end_leftovers(launcher.state_dir)
    await open_agent(AgentSettings(), launcher).take_turn(FakeTurn("Hello", folder))
    open_agent(AgentSettings(kind="claude"), launcher)

asyncio.run(main(pathlib.Path(sys.argv[1])))
print(*sys.modules)
"""


async def test_it_repeats_the_request_and_says_how_to_choose_a_real_agent(tmp_path):
    answer = await EchoAgent().take_turn(FakeTurn("Hello", tmp_path))
    assert answer.text.startswith("Hello\n")
    assert "not a real agent" in answer.text and "--agent claude" in answer.text


def test_nothing_heavy_loads_until_a_program_is_started(tmp_path, pytestconfig):
    argv = [sys.executable, "-c", A_TURN_AND_AN_OPENING, tmp_path]
    loaded = set(subprocess.check_output(argv, cwd=pytestconfig.rootpath, text=True).split())
    assert "connector.agents.claude" in loaded
    assert not loaded & {"psutil", "claude_agent_sdk", "acp"}
