"""The `connector` command.

Only the module of the command that was asked for is imported, so the quick ones stay quick.
"""

import importlib
import os
import sys
from typing import Annotated

import typer

from connector import __version__
from connector.errors import ConnectorError

# By panel of `--help`: each command, and the module here that has a function of that name.
_COMMANDS = {
    "Run": {
        "run": "run",
        "supervise": "run",
        "reload": "control",
        "restart": "control",
        "stop": "control",
        "say": "say",
    },
    "Look": {
        "status": "inspect",
        "requests": "inspect",
        "why": "why",
        "spend": "spend",
        "console": "console",
    },
    "Steer": {
        "retry": "operate",
        "drop": "operate",
        "hold": "operate",
        "release": "operate",
        "schedule": "control",
        "allow": "people",
        "disallow": "people",
    },
    "Workspaces": {"resume": "resume", "worktrees": "worktrees"},
    "The attached agent": {
        "watch": "attached",
        "take": "attached",
        "reply": "attached",
        "skill": "skill",
    },
    "Set up": {"init": "setup", "doctor": "setup", "service": "setup", "backup": "setup"},
    "Several hosts": {"worker": "cluster", "migrate": "cluster"},
}


def build_app(only: str | None = None) -> typer.Typer:
    """The command line. It has every command, unless `only` names one."""
    app = typer.Typer(
        callback=_connector,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
        epilog="Exit codes: 0 done, 1 failed, 2 wrong usage or configuration, "
        "3 no connector is running, 4 another one holds the state.",
    )
    is_known = only == "--version" or any(only in commands for commands in _COMMANDS.values())
    for panel, commands in _COMMANDS.items():
        for name, module in commands.items():
            if name == only or not is_known:
                function = getattr(importlib.import_module(f"{__name__}.{module}"), name)
                app.command(rich_help_panel=panel)(function)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"connector {__version__}")
        raise typer.Exit


def _connector(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    """Mention your coding agent in chat. It answers in the thread, once, even if the machine was
    down."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        build_app(*sys.argv[1:2])(prog_name="connector")
    except ConnectorError as error:
        print(f"connector: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:
        where = f" ({os.fsdecode(error.filename)})" if error.filename else ""
        sys.exit(f"connector: {error.strerror or error}{where}")
