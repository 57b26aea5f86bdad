"""The tables. A change here needs a migration, and a new `REVISION`."""

from typing import Any

import sqlalchemy as sa

from connector.ledger.columns import Json, Moment, Words, one_of
from connector.rules.outcome import HoldCause
from connector.rules.post import Kind
from connector.rules.request import Place, Reason, State

REVISION = "0001"

metadata = sa.MetaData()


def _id() -> sa.Column[int]:
    return sa.Column("id", sa.Integer, primary_key=True)


def _required(name: str, kind: Any, default: object = None, **more: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, default=default, **more)


def _index_where(condition: str, name: str, *columns: str) -> sa.Index:
    """An index of the few live rows, which stays small however long the ledger grows.

    `postgres` adds its own `where`: naming that dialect here would slow every start on SQLite.
    """
    return sa.Index(name, *columns, sqlite_where=sa.text(condition))


runs = sa.Table(
    "runs",
    metadata,
    _id(),
    _required("started_at", Moment),
    sa.Column("ended_at", Moment),  # only after a clean shutdown
    _required("host", sa.Text),
    _required("pid", sa.Integer),
    _required("policy", sa.Text),
    sqlite_autoincrement=True,
)

# Small values by name: the operator's hold, and what each chat keeps for itself.
notes = sa.Table(
    "notes",
    metadata,
    sa.Column("owner", sa.Text, primary_key=True),
    sa.Column("key", Words, primary_key=True),
    _required("value", Json),
)

feeds = sa.Table(
    "feeds",
    metadata,
    sa.Column("chat", sa.Text, primary_key=True),
    sa.Column("checkpoint", Json),
    sa.Column("polled_at", Moment),
    sa.Column("error", Words),
    sa.Column("gap", Words),
)

threads = sa.Table(
    "threads",
    metadata,
    _id(),
    _required("chat", sa.Text),
    _required("channel", Words),
    _required("key", Words),
    _required("opened_at", Moment),
    _required("asked_at", Moment),
    sa.Column("speaker", Words),
    sa.Column("owner", Words),
    sa.Column("grants", Json),
    _required("told_held", sa.Boolean, False),
    _required("turns", sa.Integer, 0),
    sa.Column("transcript_id", Words),
    sa.Column("transcript_mark", Words),
    sa.Column("transcript_agent", sa.Text),
    sa.Column("host", sa.Text),
    sa.Column("seen_until", Moment),
    sa.Column("new_at", Moment),
    _required("replied", sa.Boolean, False),
    _required("rally", sa.Integer, 0),
    sa.Index("threads_by_key", "chat", "channel", "key", unique=True),
    sa.Index("threads_by_activity", "chat", "asked_at"),
    sqlite_autoincrement=True,
)

requests = sa.Table(
    "requests",
    metadata,
    _id(),
    _required("chat", sa.Text),
    _required("channel", Words),
    _required("thread", Words),
    _required("message_id", Words),
    _required("sender", Words),
    _required("made_at", Moment),
    _required("seen_at", Moment),
    _required("changed_at", Moment),
    _required("age_from", Moment),
    _required("state", one_of(State)),
    sa.Column("reason", one_of(Reason)),
    _required("detail", Words, ""),
    _required("sender_name", Words, ""),
    _required("url", Words, ""),
    sa.Column("ref", Json),
    sa.Column("attachments", Json),
    sa.Column("subject", Words),
    sa.Column("authors", Json),
    _required("from_bot", sa.Boolean, False),
    _required("implied", sa.Boolean, False),
    _required("opens_thread", sa.Boolean, False),
    sa.Column("thread_id", sa.Integer),
    sa.Column("owner", Words),
    sa.Column("admitted_by", sa.Integer),
    sa.Column("place", one_of(Place)),
    _required("rank", sa.BigInteger, 0),
    sa.Column("due_at", Moment),
    sa.Column("signal_at", Moment),
    _required("look_ups", sa.Integer, 0),
    _required("attempt", sa.Integer, 0),
    _required("deaths", sa.Integer, 0),
    _required("interrupted", sa.Boolean, False),
    _required("retries", sa.Integer, 0),
    sa.Column("run_id", sa.Integer),
    sa.Column("worker", sa.Text),
    _required("purged", sa.Boolean, False),
    _required("text", Words, ""),
    sa.Column("answer", Words),
    # This is the handled-id record: a mention that is here is never taken in again.
    sa.Index("requests_by_message", "chat", "channel", "message_id", unique=True),
    sa.Index("requests_by_state", "state", "reason"),
    sa.Index("requests_by_sender", "sender", "chat", "state"),
    sa.Index("requests_by_thread", "thread_id", "state", "made_at"),
    _index_where("subject IS NOT NULL", "requests_by_subject", "chat", "channel", "subject"),
    _index_where("place IS NOT NULL", "fronts_by_thread", "thread_id"),
    _index_where("place IS NOT NULL", "fronts_by_rank", "place", "rank"),
    _index_where("place IS NOT NULL", "fronts_by_sender", "place", "sender", "rank"),
    _index_where("signal_at IS NOT NULL", "requests_to_signal", "chat", "signal_at"),
    sa.Index("requests_by_age", "purged", "changed_at"),
    sqlite_autoincrement=True,
)

# A request's history, for `why`.
events = sa.Table(
    "events",
    metadata,
    _id(),
    _required("request_id", sa.Integer, index=True),
    _required("at", Moment),
    _required("what", sa.Text),
    _required("detail", Words),
)

# The thread's context, fetched by the run for whichever process takes the turn.
briefs = sa.Table(
    "briefs",
    metadata,
    sa.Column("request_id", sa.Integer, primary_key=True, autoincrement=False),
    _required("quotes", Json),
    _required("gaps", Json),
)

# Files on their way to a turn, or from one to the chat (those have a post).
files = sa.Table(
    "files",
    metadata,
    _id(),
    _required("request_id", sa.Integer, index=True),
    sa.Column("post_id", sa.Integer),
    _required("name", Words),
    _required("content", sa.LargeBinary),
)

posts = sa.Table(
    "posts",
    metadata,
    _id(),
    _required("request_id", sa.Integer, index=True),
    _required("thread_id", sa.Integer, index=True),
    _required("chat", sa.Text),
    _required("sender", Words),
    _required("kind", one_of(Kind)),
    _required("key", sa.Text),
    _required("created_at", Moment),
    sa.Column("due_at", Moment),
    sa.Column("rank", sa.BigInteger),
    _required("notify", sa.Boolean, False),
    _required("revision", sa.Integer, 0),
    _required("delivered", sa.Integer, 0),
    sa.Column("messages", Json),
    _required("unsure", sa.Boolean, False),
    _required("tries", sa.Integer, 0),
    sa.Column("error", Words),
    sa.Column("made_at", Moment),
    _required("text", Words),
    sa.Column("parts", Json),
    _index_where("due_at IS NOT NULL", "posts_due_by_thread", "thread_id", "id"),
    _index_where("due_at IS NOT NULL", "posts_due_by_kind", "kind", "due_at"),
    _index_where("rank IS NOT NULL", "posts_by_rank", "chat", "rank"),
    _index_where("rank IS NOT NULL", "posts_by_sender", "chat", "sender", "rank"),
    sqlite_autoincrement=True,
)

questions = sa.Table(
    "questions",
    metadata,
    _id(),
    _required("request_id", sa.Integer, index=True),
    _required("attempt", sa.Integer),
    _required("post_id", sa.Integer),
    _required("question", Json),
    sa.Column("decision", Json),
    sqlite_autoincrement=True,
)

# An agent that cannot work just now: one row for the shared login, or for a person's own.
agent_holds = sa.Table(
    "agent_holds",
    metadata,
    sa.Column("account", Words, primary_key=True),
    _required("cause", one_of(HoldCause)),
    _required("since", Moment),
    _required("tries", sa.Integer),
    _required("retry_at", Moment),
    sa.Column("resets_at", Moment),
)

spend = sa.Table(
    "spend",
    metadata,
    _id(),
    _required("request_id", sa.Integer, index=True),
    _required("attempt", sa.Integer),
    _required("person", Words),
    _required("at", Moment, index=True),
    _required("input_tokens", sa.BigInteger),
    _required("output_tokens", sa.BigInteger),
    _required("cost", sa.Float),
)

# The `connector worker` processes.
workers = sa.Table(
    "workers",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    _required("host", sa.Text),
    _required("concurrency", sa.Integer),
    _required("seen_at", Moment),
    _required("stopped", sa.Boolean, False),  # its host keeps its threads a little longer
)

# The worker that has an agent in a thread. After a stop, that outlasts the request by a moment.
seats = sa.Table(
    "seats",
    metadata,
    sa.Column("thread_id", sa.Integer, primary_key=True, autoincrement=False),
    _required("worker", sa.Text),
)

# Each process's latest commit, for when the connection broke before the database confirmed it.
receipts = sa.Table(
    "receipts",
    metadata,
    sa.Column("writer", sa.Text, primary_key=True),
    _required("serial", sa.BigInteger),
    _required("at", Moment),
)

# The local chat.
local_messages = sa.Table(
    "local_messages",
    metadata,
    _id(),
    _required("thread", Words, index=True),
    _required("sender", Words),
    _required("made_at", Moment),
    sa.Column("key", sa.Text),  # of a post of ours
    sa.Column("reply_to", sa.Integer),
    _required("text", Words),
    _index_where("key IS NOT NULL", "local_messages_by_key", "key"),
    sqlite_autoincrement=True,
)
