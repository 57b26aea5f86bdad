"""Keep each thread's branch, the size of its change, and its pull request."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for name in ("branch", "pull_request"):
        op.add_column("threads", sa.Column(name, sa.Text))
    for name in ("files_changed", "lines_added", "lines_removed"):
        op.add_column("threads", sa.Column(name, sa.Integer, nullable=False, server_default="0"))
