"""One turn of the real Claude Code against the scripted model: through us, and by the SDK alone."""

import time
from statistics import median

from bench.programs import Connector
from bench.report import Figure, ms, ratio
from tests.support.claude import bare_environment, claude_table, in_bare_environment
from tests.support.model import Model, script

ANSWER = "All done."
PROMPT = script(ANSWER)


async def measure(folder, quick):
    workdir = folder / "work"
    workdir.mkdir()
    async with Model() as model:
        agent = claude_table(model, workdir=workdir)
        async with Connector(folder / "ours", agent=agent) as connector:
            connector.operator.env |= bare_environment(folder / "ours")
            await connector.start()
            rounds = [
                (await connector.ask(PROMPT, expect=ANSWER), *await bare_turn(folder, agent))
                for _ in range(3 if quick else 16)
            ]
    ours, to_result, whole = map(median, zip(*rounds[1:], strict=True))
    yield Figure("A turn of the bare SDK", f"{ms(whole)}, with its result after {ms(to_result)}")
    yield Figure("Mention to answer through the connector", ms(ours))
    yield ratio("… against the bare SDK", ours, whole, 1.1)
    yield Figure("… the first of a run, which loads the SDK", ms(rounds[0][0]))


async def bare_turn(folder, agent):
    """Seconds to the result, and to the end of `query`."""
    from claude_agent_sdk import ClaudeAgentOptions, ResultMessage, query

    options = ClaudeAgentOptions(
        cwd=agent["workdir"],
        env=agent["env"],
        system_prompt={"type": "preset", "preset": "claude_code"},  # as ours has
    )
    with in_bare_environment(folder):
        started = time.perf_counter()
        async for message in query(prompt=PROMPT, options=options):
            if isinstance(message, ResultMessage):
                assert message.result == ANSWER, message
                to_result = time.perf_counter() - started
    return to_result, time.perf_counter() - started
