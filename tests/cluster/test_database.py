import asyncio
import socket
import sys

import psycopg
import pytest
import sqlalchemy as sa
from procrastinate.schema import SchemaManager

from connector.clock import Clock
from connector.errors import LedgerError, UsageError
from connector.ledger.engine.database import DatabaseDown, NoLedger
from connector.ledger.engine.ledger import Ledger
from connector.ledger.engine.retrying import LostLeadership
from connector.ledger.engine.transaction import Topic
from connector.ledger.tables import jobs, local, notes, runs
from connector.rules.policy import Policy
from tests.support.postgres import PASSWORD
from tests.support.process import PATIENCE, eventually


def said(tx):
    return [message.text for message in local.after(tx, 0, 100)]


def start_run(tx):
    runs.start(tx, tx.now, runs.Process("there", 7), Policy())
    return tx.run


@pytest.mark.parametrize("arrives", [True, False])
async def test_a_commit_whose_outcome_is_unknown_happens_once(cluster, monkeypatch, arrives):
    ledger = cluster.open()
    dialect = ledger.blocking.database.engine.dialect

    def break_the_line(connection):
        monkeypatch.undo()
        if arrives:
            connection.commit()
        connection.driver_connection.close()
        raise psycopg.OperationalError("server closed the connection unexpectedly")

    monkeypatch.setattr(dialect, "do_commit", break_the_line)
    with ledger.wakeup(Topic.LOCAL_MENTIONS) as wakeup:
        message = await ledger.write(local.say, "t", "ana", "once")
        await asyncio.wait_for(wakeup.wait(), PATIENCE)
    assert await ledger.read(local.after, 0, 10) == [message]


async def test_a_listener_hears_on_after_its_connection_breaks(cluster, postgres, postgres_url):
    listening, other = cluster.open(), cluster.open()
    with listening.wakeup(Topic.OUTBOX) as missed, listening.wakeup("other") as heard:
        postgres.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE query ^@ 'LISTEN' AND datname = current_database()",
            postgres_url,
        )
        await asyncio.wait_for(missed.wait(), PATIENCE)
        await other.write(lambda tx: tx.notify("other"))
        await asyncio.wait_for(heard.wait(), PATIENCE)


async def test_a_frozen_writer_loses_the_lock_and_its_changes(cluster):
    frozen, other = cluster.open(lease=0.3).blocking, cluster.open()
    with pytest.raises(DatabaseDown), frozen.write() as tx:
        local.say(tx, "t", "ana", "frozen")
        await other.write(local.say, "t", "ben", "went on")
    assert await other.read(said) == ["went on"]


async def test_the_run_ends_a_writer_that_froze_inside_a_statement(cluster):
    frozen, leader = cluster.open(lease=600).blocking, cluster.open(lease=0.3)
    with pytest.raises(DatabaseDown), frozen.write() as tx:
        wire = tx.connection.connection.driver_connection.pgconn
        wire.enter_pipeline_mode()
        wire.send_query_params(b"SELECT 1", None)
        wire.send_flush_request()
        wire.flush()
        writing = asyncio.create_task(leader.write(local.say, "t", "ben", "went on"))
        while not writing.done():
            await leader.try_lead()
        wire.finish()
    assert await leader.read(said) == ["went on"]


async def test_a_run_that_was_replaced_may_neither_send_nor_write(cluster):
    old, new = cluster.open(lease=0.3), cluster.open()
    assert await old.try_lead()
    old.fence(await old.write(start_run))
    await eventually(new.try_lead)  # the old one says nothing for a lease
    confirming = asyncio.create_task(old.confirm_leadership())
    await new.write(start_run)
    with pytest.raises(LostLeadership, match="process 7 on there"):
        await confirming
    with pytest.raises(LostLeadership):
        await old.write(local.say, "t", "ana", "too late")
    assert await new.read(said) == []


async def test_a_run_takes_back_a_lock_that_nobody_else_wanted(cluster):
    alone = cluster.open(lease=0.3)
    assert await alone.try_lead()
    alone.fence(await alone.write(start_run))
    await eventually(lambda: not alone.blocking.database.has_leader())
    await alone.confirm_leadership()
    assert await alone.has_leader()


def test_an_unreachable_database_is_named_without_its_password():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{closed.getsockname()[1]}/db"
        with pytest.raises(
            DatabaseDown, match=f"Cannot reach the database postgresql://{place}"
        ) as error:
            Ledger.open(f"postgresql://ana:{PASSWORD}@{place}", Clock())
    assert PASSWORD not in str(error.value)


@pytest.mark.parametrize("password", ["s3@cret", "s3/cret", "s3%cret"])
def test_a_password_that_breaks_the_url_is_not_shown(postgres, password):
    with pytest.raises(UsageError, match="%40") as error:
        Ledger.open(postgres.url().replace(PASSWORD, password), Clock())
    assert "cret" not in str(error.value)


def test_a_wrong_password_or_database_says_which(postgres):
    with pytest.raises(LedgerError, match="password authentication failed"):
        Ledger.open(postgres.url().replace(PASSWORD, "wrong"), Clock())
    with pytest.raises(LedgerError, match='database "nowhere" does not exist'):
        Ledger.open(postgres.url("nowhere"), Clock())


def test_a_missing_extra_says_what_to_install(postgres, monkeypatch):
    monkeypatch.delitem(sys.modules, "connector.ledger.engine.postgres", raising=False)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(UsageError, match=r"extra `cluster`.* install .*cluster"):
        Ledger.open(postgres.url(), Clock())


def test_looking_at_an_empty_database_makes_no_ledger(postgres):
    with pytest.raises(NoLedger):
        Ledger.open(postgres.url(), Clock(), create=False)


@pytest.mark.parametrize(
    "change",
    ["UPDATE alembic_version SET version_num = '9999'", "UPDATE notes SET value = '\"99.sql\"'"],
)
def test_a_newer_schema_is_refused(postgres, postgres_url, change):
    postgres.sql(change, postgres_url)
    with pytest.raises(LedgerError, match="newer schema"):
        Ledger.open(postgres_url, Clock())


def test_an_older_procrastinate_schema_is_upgraded(postgres, monkeypatch):
    url, oldest = postgres.new_database(empty=True), jobs._migrations()[0]
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "_migrations", lambda: [oldest])
        patch.setattr(SchemaManager, "get_schema", oldest.read_text)
        Ledger.open(url, Clock()).close()
    newest = "SELECT to_regproc('procrastinate_retry_job_v2') IS NOT NULL"
    assert postgres.sql(newest, url) == [(False,)]
    with Ledger.open(url, Clock()) as ledger, ledger.read() as tx:
        assert tx.execute(sa.text(newest)).scalar()
        assert notes.get(tx, jobs.OWNER, "migration") == jobs._migrations()[-1].name


def test_partial_indexes_are_partial_here_too(postgres, postgres_url):
    made = "SELECT indexdef FROM pg_indexes WHERE indexname = 'fronts_by_rank'"
    assert "WHERE (place IS NOT NULL)" in postgres.sql(made, postgres_url)[0][0]
