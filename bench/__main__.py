"""`python -m bench [PART ...] [--beside REF] [--quick]`."""

import argparse
import asyncio
import compileall
import os
import tempfile
import time
from functools import partial
from pathlib import Path

import connector
from bench import beside, claude, commands, discord, flood, growth, limits, peers, teammate
from bench.report import HEADER, machine

PARTS = {
    "peers": peers,
    "commands": commands,
    "claude": claude,
    "teammate": teammate,
    "growth": growth,
    "flood": flood,
    "limits": limits,
    "discord": discord,
}


async def report(name, measure, quick):
    print(f"\n### {name}{' (quick)' * quick}\n\n{HEADER}", flush=True)
    started, load = time.monotonic(), os.getloadavg()[0]
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        async for figure in measure(Path(folder)):
            print(figure, flush=True)
    print(
        f"\n{machine()}. Load {load:.1f} before and {os.getloadavg()[0]:.1f} after; "
        f"took {time.monotonic() - started:.0f} s."
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m bench", description="Measure the connector.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it works")
    parser.add_argument("--beside", metavar="REF", help="compare with a git ref or a checkout")
    parser.add_argument("--mentions", type=int, metavar="N", help="for --beside; default: 300")
    args = parser.parse_args()
    if args.mentions is not None and (args.mentions < 2 or not args.beside):
        parser.error("--mentions needs --beside, and a number of at least 2")
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no part is called {min(unknown)}; choose from {', '.join(PARTS)}")
    compileall.compile_dir(Path(connector.__file__).parent, quiet=1)  # as installing it would
    if args.beside:
        mentions = args.mentions or (5 if args.quick else 300)
        measure = partial(beside.measure, source=args.beside, mentions=mentions)
        asyncio.run(report("beside", measure, args.quick))
    for name in args.parts or ([] if args.beside else PARTS):
        asyncio.run(report(name, partial(PARTS[name].measure, quick=args.quick), args.quick))


main()
