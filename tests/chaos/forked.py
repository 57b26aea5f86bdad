"""The `connector` command in a process of its own, forked from one that has done its imports.

A cold start spends a second importing, and a kill during that second proves nothing.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from contextlib import suppress

import psutil

from tests.support.process import eventually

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


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Forked:
    """Leads its own process group, and appends to `log`. It calls `prepare` before all else."""

    def __init__(self, operator, *args, log, prepare=None):
        self._log = log
        log.touch()
        self._log_from = log.stat().st_size
        how = (args, operator.env, operator.home, log, prepare)
        self._child = _FORKS.Process(target=_main, args=how, daemon=True)
        self._child.start()
        self.process = psutil.Process(self._child.pid)  # which never signals a reused pid

    @property
    def code(self):
        return self._child.exitcode

    @property
    def log(self):
        with self._log.open("rb") as file:
            file.seek(self._log_from)
            return file.read().decode(errors="replace")

    async def logged(self, text):
        with suppress(TimeoutError):
            await eventually(lambda: self.code is not None or text in self.log)
        assert text in self.log, f"never logged {text!r}:\n{self.log[-5000:]}"

    def signal(self, number, *, group=False):
        with suppress(psutil.NoSuchProcess, ProcessLookupError):
            if group and self.process.is_running():
                os.killpg(self.process.pid, number)
            self.process.send_signal(number)

    async def ended(self):
        await eventually(lambda: self.code is not None)
        return self.code

    async def aclose(self):
        self.signal(signal.SIGKILL)
        await self.ended()


def _main(args, env, home, log, prepare):
    from connector.cli import main

    gc.freeze()  # or the first collection would copy every shared page
    os.setsid()
    os.chdir(home)
    os.environ.clear()
    os.environ.update(env)
    with log.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    threading.Thread(target=_die_with_the_test, daemon=True).start()
    sys.argv = ["connector", *args]
    if prepare:
        prepare()
    main()


def _die_with_the_test():
    multiprocessing.parent_process().join()
    os.kill(os.getpid(), signal.SIGKILL)
