"""Give `due_at` and `rank` one meaning each, and leave workers' liveness to Procrastinate."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("threads", sa.Column("options", sa.JSON))
    op.add_column("requests", sa.Column("deadline", sa.BigInteger))
    op.add_column("requests", sa.Column("look_up_at", sa.BigInteger))
    op.add_column(
        "requests",
        sa.Column("from_stranger", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    op.execute("UPDATE requests SET deadline = due_at, due_at = NULL WHERE state = 'running'")
    op.execute(
        "UPDATE requests SET look_up_at = due_at, from_stranger = (rank > 0), due_at = NULL, "
        "rank = 0 WHERE state = 'seen'"
    )

    # These rows describe live processes, and none runs during an upgrade. The next run resumes
    # the turns of workers that it does not know, and gives each ready request a new job.
    op.drop_table("seats")
    op.drop_table("workers")
    op.create_table(
        "workers",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("concurrency", sa.Integer, nullable=False),
        sa.Column("stopped", sa.Boolean, nullable=False),
        sa.Column("heartbeat_id", sa.BigInteger, nullable=False),
    )
    if sa.inspect(op.get_bind()).has_table("procrastinate_jobs"):
        op.execute("DELETE FROM procrastinate_jobs")
