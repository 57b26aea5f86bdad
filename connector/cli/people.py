"""`allow` and `disallow`."""

from typing import Annotated

import typer

from connector.cli.common import Config, StateDir, open_ledger, show
from connector.cli.control import give
from connector.config import loading
from connector.config.policy import policy_of
from connector.config.sources import Sources
from connector.ledger.tables.orders import Order, Verb
from connector.pipeline import admin

Person = Annotated[
    str, typer.Argument(metavar="ID", help="As CHAT:ID. `connector why` shows a refused person's.")
]


def allow(person: Person, config: Config = None, state_dir: StateDir = None) -> None:
    """Let someone ask, besides those in the configuration. It takes effect at once."""
    _change(Verb.ALLOW, person, Sources(config, state_dir))


def disallow(person: Person, config: Config = None, state_dir: StateDir = None) -> None:
    """Take back what `allow` gave, and stop that person's work."""
    _change(Verb.DISALLOW, person, Sources(config, state_dir))


def _change(verb: Verb, typed: str, sources: Sources) -> None:
    settings = loading.load(sources)
    order = Order(verb, person=loading.person_in(settings, typed))
    with open_ledger(sources.config, sources.state_dir, create=True) as ledger:
        with ledger.write() as tx:  # no run can begin during this
            is_down = not ledger.database.has_leader()
            said = admin.change_access(tx, order, policy_of(settings, sources)) if is_down else ""
        # A live run keeps its policy in memory, so it must make the change itself.
        show(said or give(ledger, order)[0].said)
