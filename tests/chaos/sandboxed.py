"""The same agents in the sandbox, whose pids mean nothing outside it. Linux only."""

import re
import sys
from contextlib import suppress
from pathlib import Path

from tests.chaos.agents import ACP_PROGRAM, PROGRAM, Agents
from tests.support.sandbox import sandbox_table


class SandboxedAgents(Agents):
    def __init__(self, folder, moments=None, *, steerable=False):
        super().__init__(folder, moments, steerable=steerable)
        self._folder = folder
        (workdir := folder / "work").mkdir()
        self.settings["workdir"] = workdir
        if steerable:  # in the sandbox, it would otherwise be asked nothing
            self.settings["permission_mode"] = "ask"
        programs = [PROGRAM, ACP_PROGRAM, sys.base_prefix]
        self.tables["sandbox"] = sandbox_table(read=programs, write=[self._pipe.parent])

    def _is_ours(self, process):
        """`srt` and its helpers lack the mark, but have the home of one of our hosts."""
        home = Path(process.environ().get("HOME", "/"))
        return super()._is_ours(process) or home.is_relative_to(self._folder)

    def _reported(self, pid, namespace):
        for process in self.processes():
            with suppress(OSError):
                status = Path(f"/proc/{process.pid}/status").read_text()
                is_inside = Path(f"/proc/{process.pid}/ns/pid").readlink() == Path(namespace)
                if is_inside and re.search(rf"^NSpid:.*\s{pid}$", status, re.MULTILINE):
                    return process
        return None
