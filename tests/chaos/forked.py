"""A connector to kill. It is forked, since a kill during a cold start's imports proves nothing."""

import os
import signal
from contextlib import suppress

import psutil

from tests.support.forks import fork
from tests.support.process import eventually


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
        self._child = fork(operator, args, stdout=log, stderr=log, prepare=prepare)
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
