import select
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from connector.clock import Clock
from connector.errors import LedgerError
from connector.ledger import schema
from connector.ledger.engine import sqlite
from connector.ledger.engine.ledger import Ledger
from connector.ledger.engine.transaction import Topic
from connector.ledger.maintenance import upgrade
from connector.ledger.tables import notes, posts
from connector.pipeline.turns import queue
from connector.rules.outcome import Answer
from connector.rules.request import Phase, State
from tests.support.process import PATIENCE


def shape(connection):
    """Alembic's comparison does not see the conditions of partial indexes."""
    if connection.dialect.name == "sqlite":
        query = "SELECT sql FROM sqlite_master WHERE type = 'index' OR sql LIKE '%AUTOINCREMENT%'"
        found = connection.exec_driver_sql(query).scalars()
        return {text.split("(")[0] if "TABLE" in text else text for text in found if text}
    query = "SELECT indexdef FROM pg_indexes WHERE tablename = ANY(:tables)"
    return set(connection.scalars(sa.text(query), {"tables": [*schema.metadata.tables]}))


def test_the_migrations_build_the_schema_that_a_new_ledger_has(ledger):
    def ours(name, kind, _parents):
        return kind != "table" or name in schema.metadata.tables

    with ledger.write() as tx:
        connection = tx.connection
        created = shape(connection)
        schema.metadata.drop_all(connection)
        upgrade.version.drop(connection)
        upgrade.migrate(connection)
        context = MigrationContext.configure(connection, opts={"include_name": ours})
        assert compare_metadata(context, schema.metadata) == []
        assert shape(connection) == created
        assert upgrade.stored_revision(connection) == schema.REVISION


def test_a_move_that_the_table_lacks_is_refused(steps):
    with pytest.raises(ValueError, match="queued to admitted"):
        steps.do(queue.move, steps.mention().id, State.ADMITTED)
    steps.do(queue.set_phase, (isolated := steps.mention()).id, Phase.ISOLATED)
    with pytest.raises(ValueError, match="aside to working"):
        steps.do(queue.move, isolated.id, State.RUNNING)
    steps.mention("help")
    steps.post_all()
    with pytest.raises(ValueError, match="sent to abandoned"):
        steps.do(posts.update, steps.posts()[0], error="too late")


def test_a_policy_comes_back_whole(steps):
    steps.start(
        grace=timedelta(seconds=1.5), channel_allow={"team:a": ["team:ana"]}, cost_per_day=2
    )
    assert steps.do(lambda tx: tx.policy) == steps.policy


def test_writers_go_one_at_a_time(ledger):
    def add_one(_):
        with ledger.write() as tx:
            notes.put(tx, "test", "n", (notes.get(tx, "test", "n") or 0) + 1)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add_one, range(40)))
    with ledger.read() as tx:
        assert notes.get(tx, "test", "n") == 40


def test_a_commit_wakes_a_listener(ledger):
    with closing(ledger.database.listen()) as listener:
        with ledger.write() as tx:
            tx.notify(Topic.TURNS)
        assert select.select([listener], [], [], PATIENCE)[0]
        assert listener.drain() == {Topic.TURNS}


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "state" / "ledger.db"
    Ledger.open(path, Clock()).close()
    return path


def test_it_is_private_and_durable(path):
    assert (path.parent.stat().st_mode & 0o777, path.stat().st_mode & 0o777) == (0o700, 0o600)
    with Ledger.open(path, Clock()) as ledger, ledger.read() as tx:
        pragma = tx.connection.exec_driver_sql
        assert pragma("PRAGMA journal_mode").scalar() == "wal"
        assert pragma("PRAGMA synchronous").scalar() == 2


@pytest.mark.parametrize(
    "damage",
    [lambda whole: b"", lambda whole: b"garbage" * 999, lambda whole: whole[:5000], None],
    ids=["emptied", "overwritten", "cut short", "deleted"],
)
def test_a_damaged_ledger_is_an_error_and_never_a_fresh_start(path, damage):
    if damage:
        path.write_bytes(left := damage(path.read_bytes()))
    else:
        path.unlink()
    with pytest.raises(LedgerError, match="Restore it from a backup"):
        Ledger.open(path, Clock())
    assert path.read_bytes() == left if damage else not path.exists()


def test_a_ledger_that_another_program_holds_is_a_clear_error(path, monkeypatch):
    with Ledger.open(path, Clock()) as ledger, closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        monkeypatch.setattr(sqlite, "_BUSY_SECONDS", 0)
        with pytest.raises(LedgerError, match="Another program is holding it"), ledger.write():
            pass
        monkeypatch.undo()
        other.rollback()
        with ledger.write() as tx:
            assert tx.connection.exec_driver_sql("PRAGMA busy_timeout").scalar() == 30_000


def test_a_newer_schema_is_refused(path):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(LedgerError, match="newer schema"):
        Ledger.open(path, Clock())


async def test_a_plain_mention_takes_at_most_thirty_statements(pipeline):
    """All that the process does for it, from the feed's delivery until every stage is at rest."""
    ledger, statements = pipeline.steps.ledger, []

    async def take_turn(turn):
        return Answer("re: hello")

    pipeline.agent.take_turn = take_turn  # it saves no transcript, as a `command` agent would not
    await pipeline.start()

    @sa.event.listens_for(ledger.database.engine, "before_cursor_execute")
    def count(_connection, _cursor, statement, *_):
        if not statement.startswith(("BEGIN", "PRAGMA")):
            statements.append(statement)

    pipeline.chat.add(pipeline.steps.message("hello"))
    await pipeline.wait(1.5)  # past its reaction's time, and short of the next upkeep
    assert pipeline.chat.texts() == ["re: hello"]
    assert 20 < len(statements) <= 30, "\n".join(" ".join(s.split())[:70] for s in statements)


async def test_no_query_between_a_mention_and_its_answer_scans_a_table(pipeline):
    asked = set()

    @sa.event.listens_for(pipeline.steps.ledger.database.engine, "checkout")
    def trace(connection, *_):
        connection.set_trace_callback(asked.add)

    await pipeline.start()
    asked.clear()
    await pipeline.say("slow", thread="t")
    await pipeline.say("next", thread="t", pointer=True)
    pipeline.agent.calls[0].turn.show("draft")
    await pipeline.wait(3, steps=3)
    await pipeline.end("done")
    with closing(sqlite3.connect(pipeline.steps.ledger.database.name)) as connection:
        plans = [
            (row[3], statement)
            for statement in asked
            if statement.startswith(("SELECT", "UPDATE", "DELETE"))
            for row in connection.execute(f"EXPLAIN QUERY PLAN {statement}")
        ]
    assert len(asked) > 30
    harmless = ("SCAN CONSTANT ROW", "SCAN runs")  # the latter from its end, for one row
    assert [plan for plan in plans if plan[0].startswith("SCAN") and plan[0] not in harmless] == []
