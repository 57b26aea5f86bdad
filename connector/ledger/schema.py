"""The tables. A change here needs a migration, and a new `REVISION`."""

from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from connector.rules.outcome import HoldCause
from connector.rules.passing_over import PassedOver
from connector.rules.post import Kind
from connector.rules.request import Phase, Reason, State

REVISION = "0009"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class Moment(sa.TypeDecorator[datetime]):
    """Microseconds since 1970, in UTC."""

    impl = sa.BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> int | None:
        return None if value is None else (value - _EPOCH) // _MICROSECOND

    def process_result_value(self, value: int | None, dialect: sa.Dialect) -> datetime | None:
        return None if value is None else _EPOCH + value * _MICROSECOND


class Words(sa.TypeDecorator[str]):
    """Text from outside. JSON can carry a NUL or half a surrogate pair; a database cannot."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return None if value is None else storable(value)


def storable(text: str) -> str:
    return text.encode(errors="replace").decode().replace("\0", "\N{REPLACEMENT CHARACTER}")


def one_of(names: type[StrEnum]) -> sa.Enum:
    """Stored as its text, with no constraint, so that a new member needs no migration."""
    return sa.Enum(names, native_enum=False, length=32, values_callable=lambda e: [*map(str, e)])


Json = sa.JSON(none_as_null=True)
metadata = sa.MetaData()


def given(name: str) -> sa.BindParameter[Any]:
    """A value that is supplied when the statement runs.

    Building a statement takes longer than running it, so those that every mention needs are built
    once, with these. In an INSERT or UPDATE the name must not be one of the table's columns.
    """
    return sa.bindparam(name)


def _id() -> sa.Column[int]:
    return sa.Column("id", sa.Integer, primary_key=True)


def _required(name: str, kind: Any, default: object = None, **more: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, default=default, **more)


def _flag(name: str) -> sa.Column[bool]:
    return _required(name, sa.Boolean, server_default=sa.false())


def _index_where(condition: str, name: str, *columns: str) -> sa.Index:
    """A partial index of the few live rows, which stays small however long the ledger grows.

    `engine.postgres` copies the condition, since naming its dialect here would import that.
    """
    return sa.Index(name, *columns, sqlite_where=sa.text(condition))


def fair_rank(
    rank: sa.ColumnElement[int], waiting: sa.ColumnElement[bool], *, own: sa.ColumnElement[bool]
) -> sa.ColumnElement[int]:
    """A round-robin rank for a new row: the current round, or the one after its sender's last.

    Only the first row of each thread has a rank. So threads take turns, and so do people: someone
    who asks once goes ahead of another's thousand.
    """
    after_own = sa.select(sa.func.max(rank) + 1).where(waiting, own).scalar_subquery()
    current = sa.select(sa.func.min(rank)).where(waiting).scalar_subquery()
    return sa.func.coalesce(after_own, current, 0)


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
    sa.Column("grants", Json, key="always_allowed"),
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
    sa.Column("options", Json),
    sa.Column("branch", Words),
    sa.Column("pull_request", Words),
    _required("files_changed", sa.Integer, server_default="0"),
    _required("lines_added", sa.Integer, server_default="0"),
    _required("lines_removed", sa.Integer, server_default="0"),
    sa.Column("stopped_at", Moment),
    sa.Column("models", Json),
    sa.Column("context_used", sa.Integer),
    sa.Column("context_size", sa.Integer),
    _flag("told_to_mention"),
    sa.Index("threads_by_key", "chat", "channel", "key", unique=True),
    sa.Index("threads_by_activity", "chat", "asked_at"),
    sqlite_autoincrement=True,
)

# Further keys by which a chat knows a thread: those of the replies to a scheduled prompt's answer.
thread_aliases = sa.Table(
    "thread_aliases",
    metadata,
    sa.Column("chat", sa.Text, primary_key=True),
    sa.Column("channel", Words, primary_key=True),
    sa.Column("key", Words, primary_key=True),
    _required("thread_id", sa.Integer, index=True),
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
    sa.Column("mentions", Json),
    _required("from_bot", sa.Boolean, False),
    _required("implied", sa.Boolean, False),
    _required("opens_thread", sa.Boolean, False),
    sa.Column("thread_id", sa.Integer),
    sa.Column("owner", Words),
    sa.Column("admitted_by", sa.Integer),
    sa.Column("place", one_of(Phase), key="phase"),
    _required("rank", sa.BigInteger, 0),
    sa.Column("due_at", Moment),
    sa.Column("signal_at", Moment, key="react_at"),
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
    sa.Column("deadline", Moment),
    sa.Column("look_up_at", Moment),
    _flag("from_stranger"),
    _flag("behind"),
    _flag("fetching"),
    _required("fetches", sa.Integer, server_default="0"),
    sa.Column("steered_into", sa.Integer),
    _flag("steered"),
    _flag("unheard"),
    _flag("own_turn"),
    _flag("asking"),
    _flag("deferred"),
    _flag("quotes_channel"),
    sa.Column("edited_at", Moment),
    sa.Column("reply_to", Words),
    sa.Column("handed_over", Json),
    sa.Column("draft", Words),
    # This is the handled-id record: a mention that is here is never taken in again.
    sa.Index("requests_by_message", "chat", "channel", "message_id", unique=True),
    sa.Index("requests_by_state", "state", "reason"),
    sa.Index("requests_by_sender", "sender", "chat", "state"),
    sa.Index("requests_by_thread", "thread_id", "state", "made_at"),
    _index_where("subject IS NOT NULL", "requests_by_subject", "chat", "channel", "subject"),
    _index_where("place IS NOT NULL", "fronts_by_thread", "thread_id"),
    _index_where("place IS NOT NULL", "fronts_by_rank", "phase", "rank"),
    _index_where("place IS NOT NULL", "fronts_by_sender", "phase", "sender", "rank"),
    _index_where("signal_at IS NOT NULL", "requests_to_signal", "chat", "react_at"),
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

# Messages in our threads that became no request, for `why`. It holds none of their words.
passed_over = sa.Table(
    "passed_over",
    metadata,
    sa.Column("thread_id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("message_id", Words, primary_key=True),
    _required("url", Words),
    _required("sender", Words),
    _required("seen_at", Moment),
    _required("rule", one_of(PassedOver)),
    sa.Index("passed_over_by_rule", "thread_id", "rule"),
    sa.Index("passed_over_by_age", "seen_at"),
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
    sa.Column("blob", sa.Text),  # of a large file, whose content is in `chunks` instead
)

# The pieces of something that is too large to write in one transaction, or to rewrite with its row.
chunks = sa.Table(
    "chunks",
    metadata,
    _id(),
    _required("request_id", sa.Integer),
    _required("blob", sa.Text, index=True),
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
    sa.Column("failing_since", Moment),
    _flag("parked"),
    _flag("edit_in_doubt"),
    sa.Column("blob", sa.Text),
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
    sa.Column("reactions", Json),  # made while its post was still on its way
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
    _required("stopped", sa.Boolean, False),  # its host keeps its threads a little longer
    _required("heartbeat_id", sa.BigInteger),  # its row in `procrastinate_workers`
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
    _flag("steers"),
    _index_where("key IS NOT NULL", "local_messages_by_key", "key"),
    sqlite_autoincrement=True,
)
