"""The `connector` command in a process of its own, forked from one that has done its imports.

A cold start spends a second importing, and the tests start the command hundreds of times.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from pathlib import Path

_NOTHING = Path(os.devnull)
_CHATS = ("matrix", "slack", "basecamp", "discord", "gitea")
PRELOADED = [  # the fork server passes over a name that it cannot import, so a test tries each
    *(f"connector.{name}" for name in ("cli.run", "cli.cluster", "app.run", "app.worker")),
    *(f"connector.ledger.engine.{name}" for name in ("sqlite", "postgres")),
    *(f"connector.chats.{chat}.{name}" for chat in _CHATS for name in ("plugin", "chat")),
    *(f"connector.{name}" for name in ("cluster.worker", "system.janitor")),
    *(f"connector.{name}" for name in ("agents.command", "agents.acp.agent", "app.sandbox")),
    *("alembic.migration", "alembic.operations", "sqlalchemy.dialects.sqlite", "httpcore"),
    *("anyio._backends._asyncio", "markdown_it", "markdownify", "pydantic.type_adapter"),
    __name__,
]
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(PRELOADED)


def fork(operator, args, *, stdout, stderr, stdin=_NOTHING, prepare=None):
    """Start it, leading its own process group, with files for its streams. It appends to them.

    It calls `prepare` before all else. Returns a `multiprocessing` process.
    """
    how = (args, operator.env, operator.home, stdin, stdout, stderr, prepare)
    child = _FORKS.Process(target=_main, args=how, daemon=True)
    child.start()
    return child


def _main(args, env, home, stdin, stdout, stderr, prepare):
    from connector.cli import main

    gc.freeze()  # or the first collection would copy every shared page
    os.setsid()
    os.chdir(home)
    os.environ.clear()
    os.environ.update(env)
    for descriptor, (path, mode) in enumerate([(stdin, "rb"), (stdout, "ab"), (stderr, "ab")]):
        with path.open(mode) as file:
            os.dup2(file.fileno(), descriptor)
    sys.stdin = os.fdopen(0)  # multiprocessing has pointed it at the null device
    threading.Thread(target=_die_with_the_test, daemon=True).start()
    sys.argv = ["connector", *map(str, args)]
    if prepare:
        prepare()
    main()


def _die_with_the_test():
    multiprocessing.parent_process().join()
    os.kill(os.getpid(), signal.SIGKILL)
