"""This checkout beside another one, and opsdroid, on one Synapse."""

import asyncio
import compileall
import random
import shutil
import subprocess
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from statistics import median, quantiles

from bench import bots
from bench.peers import PEER, US, Bot, each, interleaved, open_bots, side_by_side
from bench.report import Figure, mb, ms, p95, ratio

ROOT = Path(__file__).parents[1]
IDLE = 5  # seconds before memory is read


def copy_package(source, folder):
    """Put the `connector` package of a checkout or a git ref into `folder`, compiled."""
    if Path(source, "connector/__main__.py").exists():
        shutil.copytree(Path(source, "connector"), folder / "connector")
    else:
        command = ["git", "archive", "--end-of-options", source, "connector"]
        archive = subprocess.run(command, cwd=ROOT, capture_output=True)
        if archive.returncode:
            raise SystemExit(f"--beside: {source} is neither a checkout nor a git ref.")
        folder.mkdir()
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    compileall.compile_dir(folder, quiet=1)


def ratio_interval(ours, theirs):
    """The 95% interval of the ratio of the medians, by resampling whole rounds."""
    rounds, dice = list(zip(ours, theirs, strict=True)), random.Random(0)
    ratios = []
    for _ in range(2000):
        first, second = zip(*dice.choices(rounds, k=len(rounds)), strict=True)
        ratios.append(median(first) / median(second))
    low, *_, high = quantiles(ratios, n=40)
    return low, high


async def measure(folder, source, mentions):
    other = f"`{source}`"
    copy_package(source, folder / "checkout")
    bots.install_opsdroid()
    programs = {
        US: bots.connector,
        other: partial(bots.connector, checkout=folder / "checkout"),
        PEER: bots.opsdroid,
    }
    async with AsyncExitStack() as stack:
        everyone = await open_bots(folder, stack, programs)
        await interleaved(everyone, 3, Bot.latency)  # warms Synapse's caches
        latencies = await interleaved(everyone, mentions, Bot.latency)
        await asyncio.sleep(IDLE)
        memory = each(lambda bot: bot.program.memory(), everyone)

    latency = each(median, latencies)
    low, high = ratio_interval(latencies[US], latencies[other])
    yield side_by_side(f"Mention to answer, median of {mentions}", latency, ms)
    yield ratio(f"… against {other}", latency[US], latency[other], 1.05)
    yield Figure("… its 95% interval", f"{low:.2f} to {high:.2f} times")
    yield side_by_side("Mention to answer, 95th percentile", each(p95, latencies), ms)
    yield side_by_side("Idle memory", memory, mb)
    yield ratio("… against opsdroid", memory[US], memory[PEER], 1)
