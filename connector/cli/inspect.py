"""`status`, `requests` and `why`."""

from typing import Annotated

import typer

from connector.cli.common import (
    Config,
    Json,
    RequestId,
    StateDir,
    open_ledger,
    remark,
    show,
    show_json,
    strip_controls,
)
from connector.errors import NotRunning
from connector.ledger.engine.database import NoLedger
from connector.ledger.tables.requests import listed
from connector.pipeline import admin
from connector.reports import history
from connector.reports.status import Status, before_any_run, status_of
from connector.rules.request import State
from connector.rules.units import iso


def status(as_json: Json = False, config: Config = None, state_dir: StateDir = None) -> None:
    """Is it running, is each chat being read, and what is waiting? Exits 3 if it is not running."""
    try:
        with open_ledger(config, state_dir) as ledger, ledger.read() as tx:
            state = status_of(tx, running=ledger.database.has_leader())
    except NoLedger:
        state = before_any_run()
    if as_json:
        show_json(state.to_json())
    else:
        show(_in_words(state))
    if not state.running:
        raise typer.Exit(NotRunning.exit_code)


def _in_words(state: Status) -> str:
    rows = [("connector", "not running; start it with `connector run`")]
    if state.running:
        rows = [("connector", "running")]
    if state.running and state.process and state.started_at:
        since = f"since {iso(state.started_at)}, as process {state.process.pid}"
        rows = [("connector", f"running {since} on {state.process.host}"), ("agent", state.agent)]
    for feed in state.chats:
        polled = f"last good poll {iso(feed.polled_at)}" if feed.polled_at else "not read yet"
        rows.append((feed.chat, polled + (f"; failing: {feed.error}" if feed.error else "")))
        rows += [("", f"gap: {feed.gap}")] if feed.gap else []
        rows += [("", sentence) for sentence in state.unread(feed.chat)]
    for worker in state.workers:
        load = f"{worker.running} of {worker.concurrency} running"
        rows.append(("worker", f"{worker.name}: {load}, last seen {iso(worker.seen_at)}"))
    for person, grant in state.grants.items():
        ignored = "; ignored, since this run has --allow" if state.ignores_grants else ""
        rows.append(("granted", f"{person}, by {grant.by} at {grant.at}{ignored}"))
    rows.append(("requests", ", ".join(f"{n} {name}" for name, n in state.counts.items())))
    if state.reasons:
        rows.append(("closed", ", ".join(f"{n} {name}" for name, n in state.reasons.items())))
    if state.oldest_unsent:
        rows.append(("outbox", f"{state.unsent} unsent, the oldest {iso(state.oldest_unsent)}"))
    if tokens := state.today.input_tokens + state.today.output_tokens:
        rows.append(("today", f"${state.today.cost:.2f}, {tokens:,} tokens"))
    rows += [("waiting", sentence) for sentence in (*state.holding, *state.questions)]
    return "\n".join(f"{label:<10} {text}" for label, text in rows)


def requests(
    state: Annotated[
        State | None, typer.Option(help="Only those in this state.", case_sensitive=False)
    ] = None,
    as_json: Json = False,
    config: Config = None,
    state_dir: StateDir = None,
) -> None:
    """List the requests, oldest first."""
    request = None
    try:
        with open_ledger(config, state_dir) as ledger, ledger.read() as tx:
            for request in listed(tx, state):
                if as_json:
                    show_json(request.to_json())
                    continue
                text = " ".join(request.text[:60].split())
                fate = request.reason or request.state
                row = (
                    f"{request.id:>5}  {iso(request.made_at)}  {fate:<18} {request.person}  {text}"
                )
                print(strip_controls(row))
    except NoLedger:
        pass
    if request is None and not as_json:
        remark("No requests.")


def why(request_id: RequestId, config: Config = None, state_dir: StateDir = None) -> None:
    """Tell one request's history in plain words."""
    with open_ledger(config, state_dir) as ledger, ledger.read() as tx:
        request = admin.find(tx, request_id)
        told = history.of(tx, request)
    lines = [
        f"Request {request.id}, from {request.sender_name} ({request.person})",
        f"in channel {request.channel}, thread {request.thread} {request.url}".rstrip(),
        *(f"> {line}" for line in request.text[:2000].splitlines()),
        "",
        *(f"{iso(moment)}  {sentence}" for moment, sentence in told.steps),
        "",
        told.now,
    ]
    if request.answer:
        lines += ["", "The answer:", request.answer]
    show("\n".join(lines))
