"""What one person waits for at a terminal, and what a mention costs us.

Each command is timed from its start to its exit, against a running connector. Most of that is the
loading of SQLAlchemy and typer. A mention in the local chat is timed from before it is stored until
its answer has been read, so it includes commits that in a remote chat are the server's work.
"""

import json
import time
from collections import defaultdict
from statistics import median

from bench.programs import Connector
from bench.report import Figure, mb, ms, p95, under
from tests.support.process import Operator

BASELINES = {"`python -c pass`": "pass", "`import sqlalchemy`": "import sqlalchemy"}


async def measure(folder, quick):
    rounds, mentions = (2, 30) if quick else (9, 300)
    for name, took in (await start_ups(folder / "attached", rounds)).items():
        yield Figure(name, ms(took))

    operator = Operator(folder / "starts")
    first, *later = [await start(operator) for _ in range(rounds + 1)]
    yield Figure("`run`, until it is running", ms(median(later)))
    yield Figure("… the first time, making its ledger", ms(first))

    async with Connector(folder / "echo") as connector:
        await connector.start()
        await connector.latencies(10)
        yield under("Idle memory, with the local chat", connector.memory(), 80e6, mb)
        before = connector.cpu()
        waits = await connector.latencies(mentions)
        yield Figure("Mention to answer in the local chat, median", ms(median(waits)))
        yield Figure("… 95th percentile", ms(p95(waits)))
        yield Figure("… our CPU time for each", ms((connector.cpu() - before) / mentions))


async def start_ups(folder, rounds):
    """Each round takes one request through the attached agent's commands."""
    samples = defaultdict(list)
    async with Connector(folder, agent={"kind": "attached"}) as connector:

        async def timed(*args):
            took, printed = await connector.command(*args, stdin="An answer.")
            samples[f"`{args[0]}`"].append(took)
            return printed

        await connector.start()
        for _ in range(rounds):
            for name, code in BASELINES.items():
                samples[name].append((await connector.python("-c", code))[0])
            await timed("status")
            await timed("say", "hello", "--no-wait")
            request = json.loads(await timed("watch"))["id"]
            await timed("take", request)
            await timed("reply", request)
    return {name: median(times) for name, times in samples.items()}


async def start(operator):
    started = time.perf_counter()
    try:
        running = await operator.start()
        took = time.perf_counter() - started
        await running.stop()
        return took
    finally:
        await operator.aclose()
