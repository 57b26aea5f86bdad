"""The pages: what each reads from the ledger for its template."""

from collections.abc import Mapping
from typing import Any

from connector.console import buttons, charts, health
from connector.console.health import Reading
from connector.console.rendering import render
from connector.console.view import View
from connector.ledger.engine.transaction import Tx
from connector.ledger.tables import accounts, notes, requests
from connector.pipeline import admin
from connector.pipeline.conversation import controls
from connector.reports import channels, history, people, progress, search, spend
from connector.reports.search import Search
from connector.reports.status import status_of
from connector.rules.request import Reason, Request, State
from connector.rules.thread import Thread

_MOST_SHARES = 100  # rows in a table of spend


def home(tx: Tx, chats: Mapping[str, Reading], view: View) -> str:
    state, verdict = status_of(tx, running=True), health.judge(tx, chats)
    narrowed = view.search.words.strip() or view.search.chat
    reasons = {Reason.BEFORE_THIS_RUN, Reason.AGENT_FAILED, view.search.reason}
    return render(
        "home.html",
        **_frame(tx, view),
        state=state,
        health=verdict,
        failure=verdict.streak and _last_failure(tx, requests.get(tx, verdict.streak.latest)),
        unread=[
            (chat, channels.name_of(tx, chat, channel), why)
            for chat, errors in state.channel_errors.items()
            for channel, why in errors.items()
        ],
        stopping=notes.is_stopping(tx),
        retryable={each: len(admin.lately_closed(tx, each)) for each in reasons if each},
        charts=charts.draw(tx, view.span),
        found=search.find(tx, view.search),
        counts=search.count(tx, view.search) if narrowed else state.counts,
        narrowed=narrowed,
    )


def request(tx: Tx, found: Request, view: View) -> str:
    return render(
        "request.html",
        **_frame(tx, view),
        request=found,
        channel=channels.name_of(tx, found.chat, found.channel),
        story=history.of(tx, found),
        turn=progress.of(tx, found) if found.state is State.RUNNING else None,
        buttons=buttons.for_request(tx, found),
    )


def thread(tx: Tx, found: Thread, view: View, before: int | None) -> str:
    where = (found.chat, found.channel)
    return render(
        "thread.html",
        **_frame(tx, view),
        thread=found,
        channel=channels.name_of(tx, *where),
        agent=tx.policy.agent_for(*where),
        model=controls.options_of(tx, found).get("model", tx.policy.controls_in(*where).model),
        used=accounts.of_thread(tx, found.id),
        found=search.find(tx, Search(thread_id=found.id, before=before)),
        before=before,
    )


def spending(tx: Tx, view: View, days: int) -> str:
    totals = spend.over(tx, days)
    askers = [*totals.by_person.items()][:_MOST_SHARES]
    places = [*totals.by_channel.items()][:_MOST_SHARES]
    return render(
        "spend.html",
        **_frame(tx, view),
        days=days,
        totals=totals,
        people=[(people.name_of(tx, *key.split(":", 1)), key, share) for key, share in askers],
        channels=[(channels.name_of(tx, *key.split(":", 1)), key, share) for key, share in places],
        each_day=[(f"{day:%a %d %b}", "", share) for day, share in reversed(totals.by_day.items())],
    )


def _frame(tx: Tx, view: View) -> dict[str, Any]:
    """What every page shows around its own content."""
    on_hold = notes.on_hold(tx)
    return {
        "now": tx.now,
        "policy": tx.policy,
        "view": view,
        "link": view.link,
        "on_hold": on_hold,
        "lapsed": len(admin.lapsed(tx)) if on_hold else 0,
    }


def _last_failure(tx: Tx, failed: Request) -> str:
    """It is read from the history, since a retry clears the request's own detail."""
    closings = [step.detail for step in requests.history(tx, failed) if step.what == State.CLOSED]
    reason, _, detail = closings[-1].partition(": ")
    return detail if reason == Reason.AGENT_FAILED else reason.replace("_", " ")
