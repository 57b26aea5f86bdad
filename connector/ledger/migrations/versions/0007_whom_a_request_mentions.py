"""Record whom a request mentions, so that an admin can name a person."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("requests", sa.Column("mentions", sa.JSON))
