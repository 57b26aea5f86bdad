"""The two service managers: where each keeps our definition, its format, and its commands."""

import os
import plistlib
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from connector.errors import ConnectorError, UsageError

MARK = "Written by `connector service install`, which will overwrite it."
_STOP_SECONDS = 45  # more than the supervisor gives a run to stop
_POLL_SECONDS = 0.25


@dataclass(frozen=True, slots=True)
class Service:
    argv: Sequence[str]
    folder: Path
    env: Mapping[str, str]


class Manager(Protocol):
    file: Path
    advice: str

    def render(self, service: Service) -> str: ...

    def environment(self) -> dict[str, str]:
        """Read the variables that the installed service is given."""

    def start(self) -> None:
        """Start the service from its present file, now and at each login."""

    def stop(self) -> None: ...


def manager(name: str | None = None) -> Manager:
    return Launchd() if name == "launchd" or (not name and sys.platform == "darwin") else Systemd()


class Systemd:
    unit = "connector.service"
    advice = (
        "Its log: journalctl --user -u connector -f\n"
        "To keep it running while you are logged out: loginctl enable-linger"
    )

    def __init__(self) -> None:
        config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        self.file = config / "systemd" / "user" / self.unit

    def render(self, service: Service) -> str:
        program, *arguments = service.argv
        words = [program, *(argument.replace("$", "$$") for argument in arguments)]
        # This one setting takes no quotes, so its end must not look like the line's.
        folder = re.sub(r"(?<=[\s\\])$", "/", _literal(str(service.folder)))
        variables = (_quoted(f"{name}={value}") for name, value in service.env.items())
        lines = [
            f"# {MARK}",
            "[Unit]",
            "Description=connector: answers chat mentions with a coding agent",
            "",
            "[Service]",
            f"ExecStart={' '.join(map(_quoted, words))}",
            "ExecReload=/bin/sh -c 'kill -HUP $MAINPID'",
            f"WorkingDirectory={folder}",
            *(f"Environment={variable}" for variable in variables),
            "Restart=on-failure",
            "RestartSec=10",
            "# Exit code 2 is a wrong configuration, which no restart mends.",
            "RestartPreventExitStatus=2",
            "# The connector ends its own agents, so that it knows to resume their turns.",
            "KillMode=mixed",
            f"TimeoutStopSec={_STOP_SECONDS}",
            "# One agent that runs out of memory is no reason to stop the rest.",
            "OOMPolicy=continue",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return "\n".join(lines) + "\n"

    def environment(self) -> dict[str, str]:
        files = [self.file, *sorted(self.file.parent.glob(f"{self.unit}.d/*.conf"))]
        text = "\n".join(file.read_text(errors="replace") for file in files).replace("%%", "%")
        lines = re.findall(r"^Environment=(.*)$", text, re.MULTILINE)
        pairs = (word.partition("=") for line in lines for word in shlex.split(line))
        return {name: value for name, _, value in pairs if name}

    def start(self) -> None:
        _call("systemctl", "--user", "daemon-reload")
        _call("systemctl", "--user", "enable", self.unit)
        _call("systemctl", "--user", "restart", self.unit)

    def stop(self) -> None:
        _call("systemctl", "--user", "disable", "--now", self.unit)


class Launchd:
    label = "chat-connector"

    def __init__(self) -> None:
        self.file = Path.home() / "Library" / "LaunchAgents" / f"{self.label}.plist"
        self._log = Path.home() / "Library" / "Logs" / "connector.log"
        self._domain = f"gui/{os.getuid()}"
        self.advice = f"Its log: tail -f {shlex.quote(str(self._log))}"

    def render(self, service: Service) -> str:
        definition = {
            "Label": self.label,
            "Comment": MARK,
            "ProgramArguments": list(service.argv),
            "WorkingDirectory": str(service.folder),
            "EnvironmentVariables": dict(service.env),
            "RunAtLoad": True,
            # launchd cannot single out exit code 2, and the supervisor restarts the run anyway.
            "KeepAlive": {"Crashed": True},
            "ProcessType": "Interactive",  # or macOS throttles the agents' CPU and disk
            "ExitTimeOut": _STOP_SECONDS,
            "StandardErrorPath": str(self._log),
        }
        return plistlib.dumps(definition, sort_keys=False).decode()

    def environment(self) -> dict[str, str]:
        from xml.parsers.expat import ExpatError

        try:
            return dict(plistlib.loads(self.file.read_bytes()).get("EnvironmentVariables", {}))
        except ExpatError as error:
            raise ValueError(error) from None

    def start(self) -> None:
        self.stop()
        _call("launchctl", "bootstrap", self._domain, str(self.file))

    def stop(self) -> None:
        """Stop it and wait: `bootout` returns early, and a start fails until it is gone."""
        if not self._is_loaded():
            return
        _call("launchctl", "bootout", f"{self._domain}/{self.label}")
        deadline = time.monotonic() + 2 * _STOP_SECONDS
        while self._is_loaded():
            if time.monotonic() > deadline:
                raise ConnectorError("launchd is still stopping the old service. Try again later.")
            time.sleep(_POLL_SECONDS)

    def _is_loaded(self) -> bool:
        return self.label in _call("launchctl", "list").split()


def _literal(text: str) -> str:
    return text.replace("%", "%%")


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w@+=:,./-]+", word, re.ASCII):
        return word
    return '"' + _literal(word).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _call(*argv: str) -> str:
    try:
        done = subprocess.run(argv, capture_output=True, errors="replace", check=False)
    except FileNotFoundError:
        raise UsageError(
            f"There is no {argv[0]} here. Have this machine's own service manager run "
            "`connector supervise`."
        ) from None
    if done.returncode:
        raise ConnectorError(
            f"`{shlex.join(argv)}` failed: {done.stderr.strip().rstrip('.')}. "
            "Run this in a login session of that user, not through su or sudo."
        )
    return done.stdout
