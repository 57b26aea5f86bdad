"""Keeps a ledger's schema at this release's revision. Alembic is loaded only when it is behind."""

import sqlalchemy as sa

from connector.errors import LedgerError
from connector.ledger import schema
from connector.ledger.engine.database import NoLedger

FIRST = "0001"

version = sa.Table(
    "alembic_version", sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True)
)


def stored_revision(connection: sa.Connection) -> str | None:
    if not connection.dialect.has_table(connection, version.name):
        return None
    revision: str | None = connection.scalar(sa.select(version.c.version_num))
    return revision


def is_current(connection: sa.Connection, name: str, *, create: bool) -> bool:
    revision = stored_revision(connection)
    if revision is None and connection.dialect.has_table(connection, schema.requests.name):
        raise LedgerError(f"{name} is damaged, or is not a connector's ledger. Restore a backup.")
    if revision is None and not create:
        raise NoLedger(f"There is no ledger at {name} yet.")
    if revision is not None and revision > schema.REVISION:
        raise LedgerError(
            f"The ledger {name} has a newer schema ({revision}) than this connector knows "
            f"({schema.REVISION}). Upgrade the connector; the ledger was left as it is."
        )
    return revision == schema.REVISION


def is_behind(connection: sa.Connection) -> bool:
    return stored_revision(connection) not in (None, schema.REVISION)


def upgrade(connection: sa.Connection) -> None:
    """A test holds a new ledger equal to one that went through every migration."""
    revision = stored_revision(connection)
    if revision is None:
        schema.metadata.create_all(connection)
        version.create(connection, checkfirst=True)
        connection.execute(sa.insert(version).values(version_num=schema.REVISION))
    elif revision != schema.REVISION:
        migrate(connection)


def migrate(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "connector.ledger:migrations")
    command.upgrade(config, "head")
