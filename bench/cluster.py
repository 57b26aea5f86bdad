"""Turns per second with 1, 2 and 4 workers, and an agent that only waits.

    python -m bench.cluster [--wait SECONDS] [--concurrency N] [--workers 1 2 4]

Everything runs on this machine: PostgreSQL (with fsync), `connector run` and the workers. The
agent is `sleep`, as a command agent. `--wait 0` shows what is left when agents cost nothing.
"""

import argparse
import asyncio
import tempfile
from contextlib import AsyncExitStack, aclosing
from pathlib import Path

import sqlalchemy as sa

from connector.ledger import schema
from connector.ledger.tables import local
from tests.support.postgres import ABSENT, Server, programs
from tests.support.process import Operator

TURNS_WITHOUT_WAIT = 200
STUCK_AFTER = 120  # seconds


async def measure(url: str, folder: Path, workers: int, options: argparse.Namespace) -> float:
    """From storing a backlog of mentions, each in its own thread, to the last posted answer."""
    turns = workers * options.concurrency * options.rounds if options.wait else TURNS_WITHOUT_WAIT
    agent = {
        "kind": "command",
        "command": ["sleep", str(options.wait)],
        "concurrency": options.concurrency,
    }
    async with AsyncExitStack() as opened:
        hub, *hosts = [Operator(folder / str(number)) for number in range(workers + 1)]
        for number, host in enumerate([hub, *hosts]):
            opened.push_async_exit(aclosing(host))
            host.configure(
                database=url,
                allow=["ana"],
                agent=agent,
                cluster={"host": f"host{number}"},
                limits={"waiting": turns},
                memory={"min_fraction": 0},
            )
        await hub.start()
        for host in hosts:
            await host.start(command="worker", ready="connector: working")
        ledger = opened.enter_context(hub.ledger())
        with ledger.write() as tx:
            for number in range(turns):
                local.say(tx, f"thread{number}", "ana", "hello")
        began = ledger.clock.now()
        posts = schema.posts.c
        answers = sa.select(sa.func.count(), sa.func.max(posts.made_at)).where(
            posts.kind == "answer", posts.due_at.is_(None)
        )
        while True:
            await asyncio.sleep(0.5)
            with ledger.read() as tx:
                posted, last = tx.execute(answers).one()
            if posted == turns:
                return turns / (last - began).total_seconds()
            if (ledger.clock.now() - (last or began)).total_seconds() > options.wait + STUCK_AFTER:
                raise SystemExit(f"The answers stopped coming, at {posted} of {turns}.")


async def main(options: argparse.Namespace) -> None:
    print("| Workers | Runner per second | Times the first row |\n|---|---|---|")
    first = None
    with Server(durable=True) as server:
        for workers in options.workers:
            with tempfile.TemporaryDirectory() as folder:
                rate = await measure(server.new_database(), Path(folder), workers, options)
            first = first or rate
            print(f"| {workers} | {rate:.2f} | {rate / first:.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4])
    parser.add_argument("--wait", type=float, default=5.0, help="seconds that each turn takes")
    parser.add_argument("--concurrency", type=int, default=4, help="agents on each worker")
    parser.add_argument("--rounds", type=int, default=8, help="turns for each of those agents")
    if programs() is None:
        raise SystemExit(ABSENT)
    asyncio.run(main(parser.parse_args()))
