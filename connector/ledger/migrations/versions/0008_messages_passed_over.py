"""Record which rule passed over a message in one of our threads."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "passed_over",
        sa.Column("thread_id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("message_id", sa.Text, primary_key=True),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("sender", sa.Text, nullable=False),
        sa.Column("seen_at", sa.BigInteger, nullable=False),
        sa.Column("rule", sa.String(32), nullable=False),
    )
    op.create_index("passed_over_by_rule", "passed_over", ["thread_id", "rule"])
    op.create_index("passed_over_by_age", "passed_over", ["seen_at"])
