"""`resume`."""

import asyncio
import os
import shlex
import signal
from contextlib import closing
from typing import Annotated

import typer

from connector import logs
from connector.app.resume import Fork, fork_of
from connector.cli.common import Config, RequestId, StateDir, open_ledger, remark, show
from connector.config import loading
from connector.config.settings import Settings
from connector.config.sources import Sources
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.ledger import Ledger
from connector.rules.secrets import among


def resume(
    request_id: RequestId,
    only_print: Annotated[bool, typer.Option("--print", help="Only print the command.")] = False,
    config: Config = None,
    state_dir: StateDir = None,
) -> None:
    """Open a fork of a request's conversation at this terminal, in its folder and its sandbox."""
    sources = Sources(config, state_dir)
    settings = loading.load(sources)
    logs.configure(as_json=False, verbose=False, secrets=settings.secrets())

    async def main(ledger: Ledger) -> int:
        with closing(AsyncLedger(ledger)) as threaded:
            async with fork_of(request_id, sources, settings, threaded) as fork:
                if not only_print:
                    return await _run(fork)
                _print(fork, settings)
                return 0

    with open_ledger(config, state_dir) as ledger:
        raise typer.Exit(asyncio.run(main(ledger)))


async def _run(fork: Fork) -> int:
    argv, env, cwd = fork.command
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, lambda: None)  # it is the agent's
    code = await (await asyncio.create_subprocess_exec(*argv, env=env, cwd=cwd)).wait()
    return 128 - code if code < 0 else code


def _print(fork: Fork, settings: Settings) -> None:
    """Print a line of shell. It takes each secret from the shell that runs it."""
    argv, env, cwd = fork.command
    if not fork.sandboxed:
        env = {name: value for name, value in env.items() if os.environ.get(name) != value}
    blank, keys = settings.secrets().blank, {*among(env)}
    secret = [name for name, value in env.items() if value in keys or blank(value) != value]
    words = ["env", *["-i"] * fork.sandboxed] if env else []
    words += [f'{n}="${n}"' if n in secret else shlex.quote(f"{n}={env[n]}") for n in sorted(env)]
    show(f"cd {shlex.quote(str(cwd))} && {' '.join([*words, shlex.join(argv)])}")
    if missing := [name for name in secret if os.environ.get(name) != env[name]]:
        remark(f"Set {' and '.join(missing)} first, as the connector has it. No secret is printed.")
