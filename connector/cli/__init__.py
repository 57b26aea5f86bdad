"""The `connector` command.

Each command imports what it needs when it is called, so the quick ones stay quick.
"""

import gc
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from connector import __version__
from connector.cli import attached, cluster, console, inspect, operate, run, say, setup, skill
from connector.errors import ConnectorError

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit codes: 0 done, 1 failed, 2 wrong usage or configuration, "
    "3 no connector is running, 4 another one holds the state.",
)

_PANELS: dict[str, list[Callable[..., None]]] = {
    "Run": [run.run, run.supervise, say.say],
    "Look": [inspect.status, inspect.requests, inspect.why, *console.COMMANDS],
    "Steer": [operate.retry, operate.hold, operate.release, operate.reload],
    "The attached agent": [attached.watch, attached.take, attached.reply, *skill.COMMANDS],
    "Set up": setup.COMMANDS,
    "Several hosts": cluster.COMMANDS,
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"connector {__version__}")
        raise typer.Exit


@app.callback()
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
    # Importing makes many objects and no garbage, and collecting meanwhile takes a third of a
    # quick command's time. `app.lifetime` undoes this for the long-lived ones.
    gc.set_threshold(200_000)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="connector")
    except ConnectorError as error:
        print(f"connector: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:
        where = f" ({os.fsdecode(error.filename)})" if error.filename else ""
        sys.exit(f"connector: {error.strerror or error}{where}")
    finally:
        gc.freeze()  # or the exit would walk all those objects once more
