"""Each load at its usual size and at ten times that, in the local chat.

The loads are a steady stream, mentions stored while the connector is down, threads that wait for
busy agents, and a long ledger. Time may grow by 1.25 times for each request, and memory by 1.1.
"""

import asyncio
import time
from itertools import cycle, islice
from statistics import median

import aiohttp

from bench import big_ledger
from bench.programs import Connector
from bench.report import Figure, mb, ms, percent, sec
from connector.console import access
from connector.rules.request import State
from tests.support.process import eventually

TEAM = [f"person{number}" for number in range(20)]
STRANGERS = [f"stranger{number}" for number in range(200)]
ALLOW = ["ana", *TEAM]
FLAT = 1.25  # at ten times the size, a cost per request may be this much higher
FLAT_MEMORY = 1.1


async def measure(folder, quick):
    scale = 20 if quick else 1
    for load, usual in (
        (steady, 1000),
        (catch_up, 1000),
        (waiting, 100),
        (long_ledger, 100_000),
    ):
        sizes = (usual // scale, usual * 10 // scale)
        async for figure in load(folder / load.__name__, sizes):
            yield figure


def mentions(people, count):
    return list(islice(cycle(people), count))


def both(name, values, unit):
    return Figure(name, " and ".join(map(unit, values)))


def flat(name, values, unit, most=FLAT):
    usual, large = values
    return Figure(
        name, both(name, values, unit).measured, f"within {most} times", large <= usual * most
    )


def counts(sizes):
    return " and ".join(f"{size:,}" for size in sizes)


async def steady(folder, sizes):
    """One run, which gets fifty mentions whenever it has answered the last fifty."""
    memory, done = [], 0
    async with Connector(folder, allow=ALLOW) as connector:
        await connector.start()
        for size in sizes:
            while done < size:
                connector.say(mentions(TEAM, 50))
                done += 50
                await connector.finished(done)
            memory.append(connector.memory())
    yield flat(f"Memory after {counts(sizes)} requests", memory, mb, FLAT_MEMORY)


async def catch_up(folder, sizes):
    async def at(size):
        async with Connector(folder / str(size), allow=ALLOW) as connector:
            connector.say(mentions(TEAM, size))
            started = time.perf_counter()
            await connector.start()
            before = connector.cpu()
            assert (await connector.finished(size)).counts[State.ANSWERED] == size
            took = time.perf_counter() - started
            return took, (connector.cpu() - before) / size, connector.peak_memory()

    took, cpu, memory = zip(*[await at(size) for size in sizes], strict=True)
    yield both(f"Catch-up of {counts(sizes)} mentions from twenty people", took, sec)
    yield flat("… CPU time per request", cpu, ms)
    yield flat("… peak memory", memory, mb, FLAT_MEMORY)


async def waiting(folder, sizes):
    """The agents are busy until a file appears."""
    agent = {
        "kind": "command",
        "command": ["sh", "-c", "until [ -e go ]; do sleep 1; done; echo ok"],
    }

    async def at(size):
        async with Connector(folder / str(size), allow=ALLOW, agent=agent) as connector:
            await connector.start()
            connector.say(mentions(TEAM, size + 4))
            await eventually(lambda: connector.status_of().counts[State.QUEUED] == size)
            await asyncio.sleep(1)
            idle, memory = await connector.cpu_share(4), connector.process.memory_info().rss
            before = connector.cpu()
            (connector.operator.home / "go").touch()
            assert (await connector.finished(size + 4)).counts[State.ANSWERED] == size + 4
            return memory, idle, (connector.cpu() - before) / (size + 4)

    memory, idle, cpu = zip(*[await at(size) for size in sizes], strict=True)
    yield flat(f"Memory with {counts(sizes)} threads waiting", memory, mb, FLAT_MEMORY)
    yield both("… CPU while they wait", idle, percent)
    yield flat("… CPU time per request, with a `command` agent", cpu, ms)


async def long_ledger(folder, sizes):
    async def at(size):
        big_ledger.grow(connector.ledger.database.path, seed=500, size=size)
        start, before = median([await restart(connector) for _ in range(5)]), connector.cpu()
        wait = median(await connector.latencies(200))
        cpu, memory = (connector.cpu() - before) / 200, connector.memory()
        status = median([(await connector.command("status"))[0] for _ in range(5)])
        pages = await console_times(connector)
        await connector.stop()
        return start, wait, cpu, memory, status, *pages

    async with Connector(folder, allow=ALLOW) as connector:
        connector.say(mentions([*TEAM, *STRANGERS[:2]], 500))
        await connector.start()
        await connector.finished(500)
        await connector.stop()
        start, wait, cpu, memory, status, *pages = zip(*[await at(n) for n in sizes], strict=True)
    yield flat(f"Start of `run` on a ledger of {counts(sizes)} requests", start, sec)
    yield flat("… mention to answer", wait, ms)
    yield flat("… CPU time per request", cpu, ms)
    yield flat("… memory", memory, mb, FLAT_MEMORY)
    yield both("… `status`", status, ms)
    for name, times in zip(PAGES, pages, strict=True):
        yield both(f"… {name}", times, ms)


async def restart(connector):
    await connector.stop()
    started = time.perf_counter()
    await connector.start()
    return time.perf_counter() - started


PAGES = {
    "the console's home page": "/",
    "a search that finds nothing": "/?q=zebra",
    "one request's page": "/requests/1",
    "`/healthz`": "/healthz",
    "`/metrics`": "/metrics",
}


async def console_times(connector):
    console = access.read(connector.operator.state_dir)
    async with aiohttp.ClientSession(f"http://{access.HOST}:{console.port}") as http:

        async def load(path):
            started = time.perf_counter()
            async with http.get(
                path, params={"token": console.token}, raise_for_status=True
            ) as page:
                await page.read()
            return time.perf_counter() - started

        return [median([await load(path) for _ in range(5)]) for path in PAGES.values()]
