"""Record open questions, edits, replies, and the files and other names of a thread."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())


def upgrade() -> None:
    for name in ("asking", "deferred", "quotes_channel"):
        op.add_column("requests", _flag(name))
    op.add_column("requests", sa.Column("edited_at", sa.BigInteger))
    op.add_column("requests", sa.Column("reply_to", sa.Text))
    op.add_column("requests", sa.Column("handed_over", sa.JSON))
    op.add_column("threads", _flag("told_to_mention"))
    op.add_column("questions", sa.Column("reactions", sa.JSON))
    op.create_table(
        "thread_aliases",
        sa.Column("chat", sa.Text, primary_key=True),
        sa.Column("channel", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("thread_id", sa.Integer, nullable=False, index=True),
    )
    op.execute(
        "UPDATE requests SET asking = TRUE WHERE state = 'running' AND EXISTS ("
        "SELECT 1 FROM questions WHERE questions.request_id = requests.id "
        "AND questions.attempt = requests.attempt AND questions.decision IS NULL)"
    )
