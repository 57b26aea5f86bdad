"""`watch`, `take` and `reply`: how an open conversation works as the agent."""

import socket
import sys
from dataclasses import replace
from typing import Annotated

import typer

from connector.cli.common import (
    Config,
    RequestId,
    StateDir,
    open_ledger,
    remark,
    show,
    show_json,
    standard_input,
)
from connector.config.sources import Sources
from connector.errors import ConnectorError, NotRunning, UsageError
from connector.ledger.engine.database import NoLedger
from connector.ledger.engine.transaction import Topic
from connector.ledger.tables import briefs, chunks
from connector.pipeline import admin
from connector.pipeline.turns import attached, files

_CHECK_RUNNING_EVERY = 1.0  # seconds; new work wakes `watch` at once


def watch(config: Config = None, state_dir: StateDir = None) -> None:
    """Wait for work to take, and print its request lines. Exits 3 if the connector stops.

    It claims nothing, so it is safe to kill and to start again.
    """
    down = NotRunning("The connector is not running.")
    try:
        ledger = open_ledger(config, state_dir)
    except NoLedger:
        raise down from None
    with ledger:
        for _ in ledger.changes(Topic.TURNS, at_least_every=_CHECK_RUNNING_EVERY):
            if not ledger.database.has_leader():
                raise down
            with ledger.read() as tx:
                offered = attached.offered(tx)
            for request in offered:
                show_json(request.to_json())
            if offered:
                return


def take(
    request_id: RequestId,
    check: Annotated[
        bool, typer.Option("--check", help="Claim nothing. Exit 1 unless it is still wanted.")
    ] = False,
    config: Config = None,
    state_dir: StateDir = None,
) -> None:
    """Claim a request, once, and print its prompt."""
    if check:
        with open_ledger(config, state_dir) as ledger, ledger.read() as tx:
            attached.check(admin.find(tx, request_id))
        show(f"Request {request_id} is still wanted.")
        return
    folder = Sources(config, state_dir).locations().state_dir
    with open_ledger(config, state_dir) as ledger:
        with ledger.write() as tx:
            attempt = attached.take(tx, admin.find(tx, request_id), socket.gethostname(), folder)
        with ledger.read() as tx:
            attachments = briefs.attachments(tx, attempt.request)
        try:
            paths = files.lay_out(attempt.folder, attachments, resumed=attempt.request.interrupted)
        except OSError as error:
            with ledger.write() as tx:
                attached.give_back(tx, attempt, f"its folder is unusable: {error}")
            raise ConnectorError(
                f"Cannot write to {attempt.folder}; mend that, and take it again."
            ) from error
    attempt = replace(attempt, attachments=paths)
    show(attempt.prompt(remembers=False))


def reply(request_id: RequestId, config: Config = None, state_dir: StateDir = None) -> None:
    """Answer a taken request, once, with the Markdown on standard input."""
    if sys.stdin.isatty():
        remark("Type the answer, then Ctrl-D.")
    text = standard_input().strip("\r\n")
    if not text.strip():
        raise UsageError(
            f"The answer is empty. Give it as: connector reply {request_id} < answer.md"
        )
    folder = files.folder_for(Sources(config, state_dir).locations().state_dir, request_id)
    with open_ledger(config, state_dir) as ledger:
        with ledger.read() as tx:
            request, policy = admin.find(tx, request_id), tx.policy
        returned = files.collect(folder, request.chat, policy)
        for blob, content in chunks.cut(returned.files):
            with ledger.write() as tx:
                chunks.add(tx, request.id, blob, content)
        with ledger.write() as tx:
            attached.reply(tx, admin.find(tx, request_id), text, returned)
        files.tidy(folder)
        later = (
            "" if ledger.database.has_leader() else " It is posted once the connector runs again."
        )
    show(f"Answered request {request_id}.{later}")
