"""How long a bystander waits while others flood the local chat."""

import asyncio
from statistics import median

from bench.growth import ALLOW, TEAM, mentions
from bench.programs import Connector
from bench.report import Figure, ms

STRANGERS = [f"stranger{number}" for number in range(200)]
BURSTS, EVERY = 100, 0.1  # so a flood takes ten seconds


async def measure(folder, quick):
    size = 500 if quick else 10_000
    for name, people in (("one allowed person", TEAM[:1]), ("strangers", STRANGERS)):
        async with Connector(folder / name, allow=ALLOW) as connector:
            await connector.start()
            quiet = median(await connector.latencies(20))
            burst = mentions(people, size // BURSTS)
            async with connector.bystander() as waits:
                for _ in range(BURSTS):
                    flood = asyncio.to_thread(connector.say, burst)
                    await asyncio.gather(flood, asyncio.sleep(EVERY))
        measured = f"{ms(max(waits))} (median {ms(median(waits))}, {ms(quiet)} before)"
        figure = f"A bystander's longest wait: {size:,} from {name}"
        yield Figure(figure, measured, "under 1 s", max(waits) < 1)
