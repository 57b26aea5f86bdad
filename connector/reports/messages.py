"""What became of a message, which is given by its link or its id."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from connector import plugins
from connector.ledger.engine.transaction import Tx
from connector.ledger.schema import passed_over, requests, storable, threads
from connector.ledger.tables import feeds
from connector.ledger.tables.feeds import Skipped
from connector.ledger.tables.requests import listed
from connector.ports import Link
from connector.rules.passing_over import CAP, PassedOver
from connector.rules.request import Request

_NO_EXCEPTION = (
    "Nor was it an answer to an open question by someone who may answer it, or a `stop` or "
    "`status` while there was work."
)
BECAUSE = {
    PassedOver.BEFORE_US: "it was written before the thread's first request.",
    PassedOver.FROM_BOT: "it came from a bot. Even one in `allow_bots` needs a mention.",
    PassedOver.NOT_ALLOWED: "its sender was not allowed there.",
    PassedOver.TO_OTHER: "it opens with a mention of someone else.",
    PassedOver.NO_FOLLOW_UPS: f"this chat takes no follow-ups. {_NO_EXCEPTION}",
    PassedOver.NOT_ALONE: f"its sender was not alone with the bot in the thread. {_NO_EXCEPTION}",
}

NO_RECORD = f"""\
There is no record of that message. It leaves none if:
- it neither mentions the bot nor is in a thread with a request; or it is the bot's own post
- the bot is not in its channel, or has not read that far: see `connector status`
- it became no request and is past `retention`, or followed {CAP} lines from strangers or bots"""


@dataclass(frozen=True, slots=True)
class Ignored:
    chat: str
    channel: str
    thread: str
    message_id: str
    url: str
    sender: str
    seen_at: datetime
    rule: PassedOver


def find(tx: Tx, reference: str) -> list[Request | Ignored | Skipped]:
    """Find what each configured chat has under a link, an id, or "chat:id"."""
    reference = storable(reference.strip().strip("<>"))
    found: list[Request | Ignored | Skipped] = []
    for chat in tx.policy.served:
        link = _read(chat, reference)
        found += (
            _requests(tx, chat, link)
            or _ignored(tx, chat, link)
            or [each for each in feeds.skipped(tx, chat) if each.message_id == link.message_id]
        )
    return found


def _read(chat: str, reference: str) -> Link:
    """Let the chat read its link. Failing that, take it for an id or the very link it gave us."""
    read_link = plugins.chats.load(chat).read_link if chat in plugins.chats.names() else None
    if link := read_link and read_link(reference):
        return link
    return Link(reference.removeprefix(f"{chat}:"), (reference,) if "://" in reference else ())


def _matches(table: sa.Table, link: Link) -> sa.ColumnElement[bool]:
    endings = (table.c.url.iendswith(ending, autoescape=True) for ending in link.url_endings)
    return sa.or_(table.c.message_id == link.message_id, *endings)


def _requests(tx: Tx, chat: str, link: Link) -> list[Request]:
    return [*listed(tx, None, requests.c.chat == chat, _matches(requests, link))]


def _ignored(tx: Tx, chat: str, link: Link) -> list[Ignored]:
    c = passed_over.c
    rows = (
        sa.select(threads.c.chat, threads.c.channel, threads.c.key.label("thread"))
        .add_columns(c.message_id, c.url, c.sender, c.seen_at, c.rule)
        .join_from(passed_over, threads, threads.c.id == c.thread_id)
    )
    return tx.all(Ignored, rows.where(threads.c.chat == chat, _matches(passed_over, link)))
