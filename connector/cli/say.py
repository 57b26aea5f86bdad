from typing import Annotated

import typer

from connector.cli.common import Config, StateDir, open_ledger, remark, standard_input
from connector.config.sources import own_name
from connector.errors import NotRunning, UsageError
from connector.ledger.tables import local, notes
from connector.rules.request import SCHEDULE


def say(
    text: Annotated[str, typer.Argument(help='What to say; "-" reads standard input.')],
    name: Annotated[
        str | None, typer.Option("--as", metavar="NAME", help="Speak as local:NAME.")
    ] = None,
    thread: Annotated[
        str | None, typer.Option(metavar="T", help="Speak in this thread, not a new one.")
    ] = None,
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Exit once it is stored.")] = False,
    steer: Annotated[
        bool, typer.Option("--steer", help="Put it into your running turn, and share that answer.")
    ] = False,
    config: Config = None,
    state_dir: StateDir = None,
) -> None:
    """Mention the bot in the local chat, and print its answer."""
    text = standard_input() if text == "-" else text
    sender = (name or own_name()).strip().removeprefix(f"{local.CHAT}:")
    if not text.strip():
        raise UsageError('There is nothing to say. Try: connector say "hello"')
    if not sender or sender.startswith(SCHEDULE):
        raise UsageError(f'--as needs a name, and one that does not start with "{SCHEDULE}".')
    with open_ledger(config, state_dir, create=True) as ledger:
        running = ledger.database.has_leader()
        with ledger.write() as tx:
            if running and tx.run.id and local.CHAT not in tx.policy.served:
                raise UsageError("The local chat is off. Add [chat.local] to the configuration.")
            running = running or notes.has_standby(tx)  # which is about to take over
            said = local.say(tx, thread or local.new_thread(), sender, text, steers=steer)
        stored = f"Stored in thread {said.thread}."
        if not running:
            stored += " The connector is not running; `connector run` will answer it."
        if no_wait:
            remark(stored)
        elif not running:
            raise NotRunning(stored)
        else:
            from connector.cli.conversation import follow  # it loads `rich`, which takes a while

            if not follow(ledger, said.id, live=True):
                raise typer.Exit(1)
