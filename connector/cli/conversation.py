"""Prints what the bot says to one message in the local chat."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.text import Text

from connector.cli.common import remark, show, strip_controls
from connector.ledger.engine.ledger import Ledger
from connector.ledger.engine.transaction import Topic
from connector.ledger.tables import local, posts, requests
from connector.rules import advice, wording
from connector.rules.post import Kind, Outgoing
from connector.rules.request import Closing, Reason, Request, State


def follow(ledger: Ledger, message_id: int, *, live: bool, shared: bool = True) -> bool:
    """Wait for the answer (True) or the notice (False). Only that goes to standard output.

    Without `shared`, print nothing that belongs to the turn into which the message was steered.
    """
    told: set[int | str] = set()
    with _preview(live and sys.stderr.isatty()) as preview:
        for _ in ledger.changes(Topic.REPLIES, at_least_every=1):
            with ledger.read() as tx:
                request = requests.by_message(tx, local.CHAT, local.CHANNEL, str(message_id))
                replies = posts.of_request(tx, request) if request else []
                if request and request.steered_into and shared:
                    replies = posts.of_request(tx, requests.get(tx, request.steered_into))
            if request and _has_ended(request, replies):
                break
            for post in replies:
                if post.kind is Kind.DRAFT:
                    preview(post.text)
                elif post.kind in (Kind.QUESTION, Kind.REMARK) and post.messages:
                    _tell_once(told, post.id, _with_hint(post, request))
            if not ledger.database.has_leader():
                _tell_once(told, "down", "The connector has stopped. Waiting for it to return.")
    assert request is not None
    if shared or not request.steered_into:
        show(request.answer or "" if request.state is State.ANSWERED else _notice(ledger, request))
    return request.state is State.ANSWERED


def _has_ended(request: Request, replies: list[Outgoing]) -> bool:
    unsent = any(post.kind is Kind.ANSWER and post.due_at for post in replies)
    return request.state is State.CLOSED or (request.state is State.ANSWERED and not unsent)


def _notice(ledger: Ledger, request: Request) -> str:
    assert request.reason is not None
    said = wording.closed(Closing(request.reason, request.detail), name_setting=True)
    if request.reason is Reason.NOT_ALLOWED:
        policy = ledger.run_read(lambda tx: tx.policy)
        said += f" {advice.to_let_in(request, request.detail, policy)}"
    return f"{said} ({request.reason}; see `connector why {request.id}`)"


def _with_hint(post: Outgoing, request: Request | None) -> str:
    if post.kind is Kind.QUESTION and request:
        return f"{post.text}\n(connector say --thread {request.thread} YOUR-REPLY)"
    return post.text


def _tell_once(told: set[int | str], key: int | str, text: str) -> None:
    if key not in told:
        told.add(key)
        remark(text)


@contextmanager
def _preview(wanted: bool) -> Iterator[Callable[[str], None]]:
    """Yield a function that shows the latest draft on the terminal. It is erased at the end."""
    display = Live(console=Console(stderr=True), transient=True, auto_refresh=False)

    def update(draft: str) -> None:
        display.start()
        lines = Text(strip_controls(draft)).wrap(display.console, display.console.width)
        display.update(Text("\n").join(lines[1 - display.console.height :]), refresh=True)

    try:
        yield update if wanted else lambda draft: None
    finally:
        display.stop()
