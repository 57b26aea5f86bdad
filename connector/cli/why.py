"""`why`."""

import re
from typing import Annotated

import typer

from connector.cli.common import Config, StateDir, open_ledger, show
from connector.errors import ConnectorError
from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import requests
from connector.ledger.tables.feeds import Skipped
from connector.reports import channels, history, messages, people
from connector.reports.messages import Ignored
from connector.rules.request import Request
from connector.rules.units import iso


def why(
    what: Annotated[
        str,
        typer.Argument(
            metavar="ID|LINK",
            help="A request's number, or a message's link or id. "
            "Write an id that is a number with its chat, as in discord:123.",
        ),
    ],
    config: Config = None,
    state_dir: StateDir = None,
) -> None:
    """Tell a request's history in plain words, or why a message became none."""
    with open_ledger(config, state_dir) as ledger, ledger.read() as tx:
        running = ledger.database.has_leader()
        told = [_tell(tx, each, running) for each in _find(tx, what.strip())]
    show("\n\n".join(told))


def _find(tx: Tx, what: str) -> list[Request | Ignored | Skipped]:
    if not (number := re.fullmatch(r"#?(\d{1,30})", what)):
        if found := messages.find(tx, what):
            return found
        raise ConnectorError(messages.NO_RECORD)
    if request := requests.find(tx, int(number[1])):
        return [request]
    chats = [chat for chat in tx.policy.served if messages.find(tx, f"{chat}:{what}")]
    hint = f" For the message with that id, write {chats[0]}:{what}." if chats else ""
    raise ConnectorError(f"There is no request {what}. `connector requests` lists them.{hint}")


def _tell(tx: Tx, found: Request | Ignored | Skipped, running: bool) -> str:
    if isinstance(found, Skipped):
        return f"Message {found.message_id} could not be read, at {found.at}: {found.why}"
    where = f"in {channels.label(tx, found.chat, found.channel)}"
    where += f"\n{found.url}" if found.url else f", thread {found.thread}"
    if isinstance(found, Ignored):
        who = people.label(tx, found.chat, found.sender)
        return (
            f"Message {found.message_id}, from {who}\n{where}\n\n"
            f"It was seen at {iso(found.seen_at)}, and became no request.\n"
            f"It does not mention the bot, and {messages.BECAUSE[found.rule]}"
        )
    told = history.of(tx, found, running=running)
    lines = [
        f"Request {found.id}, from {people.with_id(found.sender_name, found.person)}",
        where,
        *(f"> {line}" for line in found.text[:2000].splitlines()),
        "",
        *(f"{iso(moment)}  {sentence}" for moment, sentence in told.steps),
        "",
        told.now,
    ]
    return "\n".join([*lines, "", "The answer:", found.answer] if found.answer else lines)
