"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _index(name: str, table: str, columns: list[str], where: str) -> None:
    condition = sa.text(where)
    op.create_index(name, table, columns, sqlite_where=condition, postgresql_where=condition)


def upgrade() -> None:
    op.create_table(
        "runs",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("started_at", sa.BigInteger, nullable=False),
        sa.Column("ended_at", sa.BigInteger),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("pid", sa.Integer, nullable=False),
        sa.Column("policy", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )

    op.create_table(
        "notes",
        sa.Column("owner", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("value", sa.JSON, nullable=False),
    )

    op.create_table(
        "feeds",
        sa.Column("chat", sa.Text, primary_key=True),
        sa.Column("checkpoint", sa.JSON),
        sa.Column("polled_at", sa.BigInteger),
        sa.Column("error", sa.Text),
        sa.Column("gap", sa.Text),
    )

    op.create_table(
        "threads",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("chat", sa.Text, nullable=False),
        sa.Column("channel", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("opened_at", sa.BigInteger, nullable=False),
        sa.Column("asked_at", sa.BigInteger, nullable=False),
        sa.Column("speaker", sa.Text),
        sa.Column("owner", sa.Text),
        sa.Column("grants", sa.JSON),
        sa.Column("told_held", sa.Boolean, nullable=False),
        sa.Column("turns", sa.Integer, nullable=False),
        sa.Column("transcript_id", sa.Text),
        sa.Column("transcript_mark", sa.Text),
        sa.Column("transcript_agent", sa.Text),
        sa.Column("host", sa.Text),
        sa.Column("seen_until", sa.BigInteger),
        sa.Column("new_at", sa.BigInteger),
        sa.Column("replied", sa.Boolean, nullable=False),
        sa.Column("rally", sa.Integer, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("threads_by_activity", "threads", ["chat", "asked_at"])
    op.create_index("threads_by_key", "threads", ["chat", "channel", "key"], unique=True)

    op.create_table(
        "requests",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("chat", sa.Text, nullable=False),
        sa.Column("channel", sa.Text, nullable=False),
        sa.Column("thread", sa.Text, nullable=False),
        sa.Column("message_id", sa.Text, nullable=False),
        sa.Column("sender", sa.Text, nullable=False),
        sa.Column("made_at", sa.BigInteger, nullable=False),
        sa.Column("seen_at", sa.BigInteger, nullable=False),
        sa.Column("changed_at", sa.BigInteger, nullable=False),
        sa.Column("age_from", sa.BigInteger, nullable=False),
        sa.Column("state", sa.String(32), nullable=False),
        sa.Column("reason", sa.String(32)),
        sa.Column("detail", sa.Text, nullable=False),
        sa.Column("sender_name", sa.Text, nullable=False),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("ref", sa.JSON),
        sa.Column("attachments", sa.JSON),
        sa.Column("subject", sa.Text),
        sa.Column("authors", sa.JSON),
        sa.Column("from_bot", sa.Boolean, nullable=False),
        sa.Column("implied", sa.Boolean, nullable=False),
        sa.Column("opens_thread", sa.Boolean, nullable=False),
        sa.Column("thread_id", sa.Integer),
        sa.Column("owner", sa.Text),
        sa.Column("admitted_by", sa.Integer),
        sa.Column("place", sa.String(32)),
        sa.Column("rank", sa.BigInteger, nullable=False),
        sa.Column("due_at", sa.BigInteger),
        sa.Column("signal_at", sa.BigInteger),
        sa.Column("look_ups", sa.Integer, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("deaths", sa.Integer, nullable=False),
        sa.Column("interrupted", sa.Boolean, nullable=False),
        sa.Column("retries", sa.Integer, nullable=False),
        sa.Column("run_id", sa.Integer),
        sa.Column("worker", sa.Text),
        sa.Column("purged", sa.Boolean, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("answer", sa.Text),
        sqlite_autoincrement=True,
    )
    _index("fronts_by_rank", "requests", ["place", "rank"], "place IS NOT NULL")
    _index("fronts_by_sender", "requests", ["place", "sender", "rank"], "place IS NOT NULL")
    _index("fronts_by_thread", "requests", ["thread_id"], "place IS NOT NULL")
    op.create_index("requests_by_age", "requests", ["purged", "changed_at"])
    op.create_index(
        "requests_by_message", "requests", ["chat", "channel", "message_id"], unique=True
    )
    op.create_index("requests_by_sender", "requests", ["sender", "chat", "state"])
    op.create_index("requests_by_state", "requests", ["state", "reason"])
    _index("requests_by_subject", "requests", ["chat", "channel", "subject"], "subject IS NOT NULL")
    op.create_index("requests_by_thread", "requests", ["thread_id", "state", "made_at"])
    _index("requests_to_signal", "requests", ["chat", "signal_at"], "signal_at IS NOT NULL")

    op.create_table(
        "events",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("request_id", sa.Integer, nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("what", sa.Text, nullable=False),
        sa.Column("detail", sa.Text, nullable=False),
    )
    op.create_index("ix_events_request_id", "events", ["request_id"])

    op.create_table(
        "briefs",
        sa.Column("request_id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("quotes", sa.JSON, nullable=False),
        sa.Column("gaps", sa.JSON, nullable=False),
    )

    op.create_table(
        "files",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("request_id", sa.Integer, nullable=False),
        sa.Column("post_id", sa.Integer),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_index("ix_files_request_id", "files", ["request_id"])

    op.create_table(
        "posts",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("request_id", sa.Integer, nullable=False),
        sa.Column("thread_id", sa.Integer, nullable=False),
        sa.Column("chat", sa.Text, nullable=False),
        sa.Column("sender", sa.Text, nullable=False),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("due_at", sa.BigInteger),
        sa.Column("rank", sa.BigInteger),
        sa.Column("notify", sa.Boolean, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("delivered", sa.Integer, nullable=False),
        sa.Column("messages", sa.JSON),
        sa.Column("unsure", sa.Boolean, nullable=False),
        sa.Column("tries", sa.Integer, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("made_at", sa.BigInteger),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("parts", sa.JSON),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_posts_request_id", "posts", ["request_id"])
    op.create_index("ix_posts_thread_id", "posts", ["thread_id"])
    _index("posts_by_rank", "posts", ["chat", "rank"], "rank IS NOT NULL")
    _index("posts_by_sender", "posts", ["chat", "sender", "rank"], "rank IS NOT NULL")
    _index("posts_due_by_kind", "posts", ["kind", "due_at"], "due_at IS NOT NULL")
    _index("posts_due_by_thread", "posts", ["thread_id", "id"], "due_at IS NOT NULL")

    op.create_table(
        "questions",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("request_id", sa.Integer, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("post_id", sa.Integer, nullable=False),
        sa.Column("question", sa.JSON, nullable=False),
        sa.Column("decision", sa.JSON),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_questions_request_id", "questions", ["request_id"])

    op.create_table(
        "agent_holds",
        sa.Column("account", sa.Text, primary_key=True),
        sa.Column("cause", sa.String(32), nullable=False),
        sa.Column("since", sa.BigInteger, nullable=False),
        sa.Column("tries", sa.Integer, nullable=False),
        sa.Column("retry_at", sa.BigInteger, nullable=False),
        sa.Column("resets_at", sa.BigInteger),
    )

    op.create_table(
        "spend",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("request_id", sa.Integer, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("person", sa.Text, nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("input_tokens", sa.BigInteger, nullable=False),
        sa.Column("output_tokens", sa.BigInteger, nullable=False),
        sa.Column("cost", sa.Float, nullable=False),
    )
    op.create_index("ix_spend_at", "spend", ["at"])
    op.create_index("ix_spend_request_id", "spend", ["request_id"])

    op.create_table(
        "workers",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("concurrency", sa.Integer, nullable=False),
        sa.Column("seen_at", sa.BigInteger, nullable=False),
        sa.Column("stopped", sa.Boolean, nullable=False),
    )

    op.create_table(
        "seats",
        sa.Column("thread_id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("worker", sa.Text, nullable=False),
    )

    op.create_table(
        "receipts",
        sa.Column("writer", sa.Text, primary_key=True),
        sa.Column("serial", sa.BigInteger, nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
    )

    op.create_table(
        "local_messages",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("thread", sa.Text, nullable=False),
        sa.Column("sender", sa.Text, nullable=False),
        sa.Column("made_at", sa.BigInteger, nullable=False),
        sa.Column("key", sa.Text),
        sa.Column("reply_to", sa.Integer),
        sa.Column("text", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_local_messages_thread", "local_messages", ["thread"])
    _index("local_messages_by_key", "local_messages", ["key"], "key IS NOT NULL")
