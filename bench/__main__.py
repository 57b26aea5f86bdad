"""`python -m bench [PART ...] [--quick]`."""

import argparse
import asyncio
import compileall
import os
import tempfile
import time
from pathlib import Path

import connector
from bench import claude, commands, growth, limits, peers
from bench.report import HEADER, machine

PARTS = {"peers": peers, "commands": commands, "claude": claude, "growth": growth, "limits": limits}


async def report(name, quick):
    print(f"\n### {name}{' (quick)' * quick}\n\n{HEADER}", flush=True)
    started, load = time.monotonic(), os.getloadavg()[0]
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        async for figure in PARTS[name].measure(Path(folder), quick):
            print(figure, flush=True)
    print(
        f"\n{machine()}. Load {load:.1f} before and {os.getloadavg()[0]:.1f} after; "
        f"took {time.monotonic() - started:.0f} s."
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m bench", description="Measure the connector.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it works")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no part is called {min(unknown)}; choose from {', '.join(PARTS)}")
    compileall.compile_dir(Path(connector.__file__).parent, quiet=1)  # as installing it would
    for name in args.parts or PARTS:
        asyncio.run(report(name, args.quick))


main()
