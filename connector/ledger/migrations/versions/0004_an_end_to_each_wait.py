"""Record what a request or a post is waiting for, and keep large files in chunks."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())


def upgrade() -> None:
    op.add_column("threads", sa.Column("stopped_at", sa.BigInteger))
    op.add_column("requests", _flag("behind"))
    op.add_column("requests", _flag("fetching"))
    op.add_column("requests", sa.Column("fetches", sa.Integer, nullable=False, server_default="0"))
    op.add_column("posts", sa.Column("failing_since", sa.BigInteger))
    op.add_column("posts", _flag("parked"))
    op.add_column("posts", _flag("edit_in_doubt"))
    op.add_column("posts", sa.Column("blob", sa.Text))
    op.add_column("files", sa.Column("blob", sa.Text))
    op.create_table(
        "chunks",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("request_id", sa.Integer, nullable=False),
        sa.Column("blob", sa.Text, nullable=False, index=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
