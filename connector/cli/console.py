"""`console`."""

import os
import sys
import webbrowser
from typing import Annotated

import typer

from connector.cli.common import Config, StateDir, open_ledger, show
from connector.config.sources import Sources
from connector.console import access
from connector.errors import ConnectorError, NotRunning
from connector.ledger.engine.database import NoLedger
from connector.ledger.tables import runs


def console(
    no_open: Annotated[bool, typer.Option("--no-open", help="Only print the link.")] = False,
    config: Config = None,
    state_dir: StateDir = None,
) -> None:
    """Print the link to the web console, which holds its token. At a terminal, open it too."""
    down = NotRunning("The connector is not running. `connector run` serves the console.")
    try:
        with open_ledger(config, state_dir) as ledger, ledger.read() as tx:
            process = runs.latest_process(tx) if ledger.database.has_leader() else None
    except NoLedger:
        raise down from None
    if process is None:
        raise down
    folder = Sources(config, state_dir).locations().state_dir
    found = access.read(folder)
    if found is None or found.pid != process.pid:
        raise ConnectorError(
            f"The connector (process {process.pid} on {process.host}) has left no link in "
            f"{folder}. Run this on that host with its state folder, or restart it."
        )
    if found.port is None:
        raise ConnectorError("The console is off. Set `console.enabled = true`, and restart.")
    show(found.link)
    if sys.stdout.isatty() and not no_open and _has_a_browser():
        webbrowser.open(found.link)


def _has_a_browser() -> bool:
    """Whether there is a desktop. Without one, `webbrowser` would open a text browser."""
    return sys.platform == "darwin" or any(
        map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))
    )
