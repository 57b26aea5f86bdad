"""`status` and `requests`."""

from contextlib import suppress
from functools import cache, partial
from typing import Annotated

import typer

from connector.cli.common import (
    Config,
    Json,
    StateDir,
    open_ledger,
    remark,
    show,
    show_json,
    strip_controls,
)
from connector.errors import NotRunning
from connector.ledger.engine.database import NoLedger
from connector.reports import channels, history, people
from connector.reports.listing import Filter, matching
from connector.reports.status import Status, before_any_run, status_of
from connector.rules.request import Request, State
from connector.rules.units import counted, iso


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
    counts = {str(name): count for name, count in state.counts.items()}
    counts[State.RUNNING] -= state.interrupted
    rows.append(("requests", _counted({"interrupted": state.interrupted} | counts) or "none yet"))
    if state.reasons:
        rows.append(("closed", _counted(state.reasons)))
    if failed := state.failing:
        see = f"see `connector why {failed.latest}`"
        rows.append(("failing", f"{counted(failed.turns, 'turn')} since the last answer; {see}"))
    if state.oldest_unsent:
        rows.append(("outbox", f"{state.unsent} unsent, the oldest {iso(state.oldest_unsent)}"))
    if tokens := state.today.input_tokens + state.today.output_tokens:
        rows.append(("today", f"${state.today.cost:.2f}, {tokens:,} tokens"))
    rows += [("waiting", sentence) for sentence in (*state.holding, *state.questions)]
    return "\n".join(f"{label:<10} {text}" for label, text in rows)


def _counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counts.items() if count)


def requests(
    state: Annotated[
        State | None, typer.Option(help="Only those in this state.", case_sensitive=False)
    ] = None,
    last: Annotated[
        int | None, typer.Option(min=1, max=2**31, metavar="N", help="Only the newest N.")
    ] = None,
    person: Annotated[
        str | None, typer.Option("--from", metavar="PERSON", help="Only theirs: an id or a name.")
    ] = None,
    channel: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this channel's: a name or an id.")
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Commands and bare replies too, as with --json.")
    ] = False,
    as_json: Json = False,
    config: Config = None,
    state_dir: StateDir = None,
) -> None:
    """List the requests, oldest first."""
    only_tasks, request = not (everything or as_json), None
    wanted = Filter(state=state, person=person, channel=channel, last=last, only_tasks=only_tasks)
    with suppress(NoLedger), open_ledger(config, state_dir) as ledger, ledger.read() as tx:
        running, name_of = ledger.database.has_leader(), cache(partial(channels.name_of, tx))
        for request in matching(tx, wanted):
            if as_json:
                show_json(request.to_json())
            else:
                interrupted = not running and history.is_interrupted(tx, request)
                print(_row(request, name_of(request.chat, request.channel), interrupted))
    if request is None and not as_json:
        remark("No requests." + (" `--all` lists commands and bare replies." if only_tasks else ""))


def _row(request: Request, channel: str, interrupted: bool) -> str:
    fate = "interrupted" if interrupted else request.reason or request.state
    text = " ".join(request.text[:60].split())
    who = people.with_id(request.sender_name, request.person)
    when = f"{request.id:>5}  {iso(request.made_at)}"
    return strip_controls(f"{when}  {fate:<18} {who:<24}  {channel:<14}  {text}")
