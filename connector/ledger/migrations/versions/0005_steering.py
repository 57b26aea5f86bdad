"""Let a request go into another's turn, and keep a thread's models and how full its context is."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("requests", sa.Column("steered_into", sa.Integer))
    for name in ("steered", "unheard", "own_turn"):
        flag = sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())
        op.add_column("requests", flag)
    op.add_column(
        "local_messages", sa.Column("steers", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column("threads", sa.Column("models", sa.JSON))
    op.add_column("threads", sa.Column("context_used", sa.Integer))
    op.add_column("threads", sa.Column("context_size", sa.Integer))
