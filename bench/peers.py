"""The connector, a bare bot and opsdroid, on one Synapse, as the person who asks sees them."""

import asyncio
import json
import random
import re
import secrets
import time
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median

import aiohttp

from bench import bots, plot
from bench.report import Figure, mb, ms, p95, percent, ratio, sec, under
from tests.support.matrix import MatrixWorld
from tests.support.synapse import running_synapse

PLOT = Path(__file__).parents[1] / "docs/benchmarks.svg"
US, FLOOR, PEER = "connector", "floor", "opsdroid"
BOTS = {US: bots.connector, FLOOR: bots.floor, PEER: bots.opsdroid}
SILENCE = 4  # seconds without an answer, after which the rest count as lost


class Bot:
    """One bot in its room, and Ana's side of the conversation."""

    def __init__(self, world, program):
        self.world = world
        self.program = program
        self.asked = {}  # by nonce: a future for when its answer was seen

    async def listen(self, since):
        only = json.dumps({"room": {"timeline": {"limit": 1000}}})
        while True:
            page = await self.world.call(
                "ana", "GET", "sync", since=since, filter=only, timeout=30_000
            )
            since, now = page["next_batch"], time.perf_counter()
            for news in page.get("rooms", {}).get("join", {}).values():
                for event in news["timeline"]["events"]:
                    nonce = re.search(r"nonce\w+", event["content"].get("body", ""))
                    ours = nonce and event["sender"] == self.world.bot.id
                    if ours and not self.asked[nonce[0]].done():
                        self.asked[nonce[0]].set_result(now)

    async def mention(self):
        nonce = f"nonce{secrets.token_hex(6)}"
        self.asked[nonce] = answer = asyncio.Future()
        await self.world.say(nonce)
        return answer

    async def latency(self):
        await asyncio.sleep(0.08)
        started = time.perf_counter()
        return await asyncio.wait_for(await self.mention(), 30) - started

    async def burst(self, count):
        """How many are answered, and the seconds to the last answer."""
        in_flight = asyncio.Semaphore(10)

        async def mention():
            async with in_flight:
                return await self.mention()

        started = time.perf_counter()
        times = await collect(await asyncio.gather(*(mention() for _ in range(count))))
        return len(times), max(times, default=started) - started

    async def restart(self):
        """Seconds from starting its process to any answer."""
        await self.program.stop()
        started, answers = time.perf_counter(), []
        await self.program.spawn()
        async with asyncio.timeout(60):
            while not any(answer.done() for answer in answers):
                self.program.check()
                answer, _ = await asyncio.gather(self.mention(), asyncio.sleep(0.1))
                answers.append(answer)
        return min(await collect(answers, silence=0.5)) - started

    async def down(self, count):
        """How many mentions, made while it was stopped, are answered once it is back."""
        await self.program.stop()
        answers = [await self.mention() for _ in range(count)]
        await self.restart()
        return len(await collect(answers))


async def collect(answers, silence=SILENCE):
    waiting = set(answers)
    while waiting:
        done, waiting = await asyncio.wait(waiting, timeout=silence, return_when="FIRST_COMPLETED")
        if not done:
            break
    return [answer.result() for answer in answers if answer.done()]


async def open_bots(folder, stack, programs):
    server = stack.enter_context(running_synapse())
    http = await stack.enter_async_context(aiohttp.ClientSession())
    opened = {}
    for number, (name, program_for) in enumerate(programs.items()):
        world = MatrixWorld(server, http)
        await asyncio.gather(*map(world.add_account, ("bot", "ana", "ben")))
        world.channel = await world.create_room("bot", "ben")
        program = program_for(folder / f"bot{number}", world)
        bot = Bot(world, await stack.enter_async_context(program))
        since = (await world.call("ana", "GET", "sync"))["next_batch"]
        stack.callback(asyncio.create_task(bot.listen(since)).cancel)
        await bot.restart()
        opened[name] = bot
    return opened


async def interleaved(everyone, rounds, sample):
    """In a new order each round, so that the machine's ups and downs fall on all alike."""
    samples, order = {name: [] for name in everyone}, random.Random(0)
    for _ in range(rounds):
        for name in order.sample(list(everyone), len(everyone)):
            samples[name].append(await sample(everyone[name]))
    return samples


def each(statistic, samples):
    return {name: statistic(values) for name, values in samples.items()}


def side_by_side(name, values, unit):
    return Figure(name, ", ".join(f"{bot} {unit(value)}" for bot, value in values.items()))


async def measure(folder, quick):
    mentions, idle, bursts, burst, restarts = (10, 3, 1, 30, 1) if quick else (200, 30, 5, 100, 5)
    bots.install_opsdroid()
    async with AsyncExitStack() as stack:
        everyone = await open_bots(folder, stack, BOTS)
        await interleaved(everyone, 3, Bot.latency)  # warms Synapse's caches
        latencies = await interleaved(everyone, mentions, Bot.latency)
        latency = each(median, latencies)
        yield side_by_side("Mention to answer, median", latency, ms)
        yield Figure("… against the floor", f"{latency[US] / latency[FLOOR]:.2f} times")
        yield ratio("… against opsdroid", latency[US], latency[PEER], 1.05)
        yield side_by_side("Mention to answer, 95th percentile", each(p95, latencies), ms)

        shares = await asyncio.gather(*(bot.program.cpu_share(idle) for bot in everyone.values()))
        cpu = dict(zip(everyone, shares, strict=True))
        memory = each(lambda bot: bot.program.memory(), everyone)
        yield side_by_side("Idle memory", memory, mb)
        yield ratio("… against opsdroid", memory[US], memory[PEER], 1)
        yield side_by_side("Idle CPU, of one core", cpu, percent)
        yield under("… the connector's", cpu[US], 0.005, percent)

        runs = await interleaved(everyone, bursts, lambda bot: bot.burst(burst))
        answered = each(lambda runs: min(count for count, _ in runs), runs)
        took = each(lambda runs: median(seconds for _, seconds in runs), runs)
        fewest = side_by_side(f"Burst of {burst}: fewest answered", answered, str)
        yield Figure(fewest.name, fewest.measured, "all", answered[US] == burst)
        yield side_by_side("… time to the last answer", {n: took[n] for n in (US, FLOOR)}, sec)
        yield ratio("… against the floor", took[US], took[FLOOR], 1.15)

        restart = each(median, await interleaved(everyone, restarts, Bot.restart))
        yield side_by_side("Restart to first answer", restart, sec)
        yield ratio("… against opsdroid", restart[US], restart[PEER], 1)

        down = each(min, await interleaved(everyone, 1, lambda bot: bot.down(30)))
        missed = side_by_side("Answered, of 30 made while it was down", down, str)
        yield Figure(missed.name, missed.measured, "all", down[US] == 30)

    panels = [
        ("Mention to answer", "less is better", latency, ms),
        ("Idle memory", "less is better", memory, mb),
        ("Restart to first answer", "less is better", restart, sec),
        (f"Answered in a burst of {burst}", "more is better", answered, str),
        ("Answered after an outage", "of 30; more is better", down, str),
        ("Time for the burst", "if all were answered", {n: took[n] for n in (US, FLOOR)}, sec),
    ]
    (folder / PLOT.name if quick else PLOT).write_text(plot.draw(panels, list(BOTS)))
