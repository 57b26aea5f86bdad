import pytest
import sqlalchemy as sa

from connector.errors import AlreadyRunning, ConnectorError
from connector.ledger import schema
from connector.ledger.engine.ledger import Ledger
from connector.ledger.maintenance.copy import copy
from connector.ledger.tables import briefs, jobs, local, notes
from connector.ledger.tables.chunks import pack
from connector.ports import File
from connector.rules.prompt import Brief
from connector.testing import FakeClock
from tests.support.steps import Steps


@pytest.fixture
def old(tmp_path):
    with Ledger.open(tmp_path / "ledger.db", FakeClock()) as ledger:
        steps = Steps(ledger, tmp_path)
        steps.start()
        yield steps


@pytest.fixture
def new(postgres_url, tmp_path):
    with Ledger.open(postgres_url, FakeClock()) as ledger:
        yield Steps(ledger, tmp_path)


def everything(tx):
    return {
        name: [
            row
            for row in tx.execute(sa.select(table).order_by(*table.primary_key))
            if row[0] != jobs.OWNER
        ]
        for name, table in schema.metadata.tables.items()
    }


def test_every_row_arrives_and_work_goes_on(old, new):
    handled = old.message("answered \N{SNOWMAN}", ref={"nul": "\0"})
    old.hear(handled, checkpoint={"since": "s42"})
    old.finish(old.begin(old.requests()[0]))
    running, queued = old.begin(old.mention()).request, old.mention()
    old.do(briefs.put, queued, Brief(), [pack(File("all.bin", bytes(range(256))))])
    old.do(notes.put, "team", "device", {"id": "D1"})

    assert copy(old.ledger, new.ledger)["requests"] == 3
    assert new.do(everything) == old.do(everything)

    new.start()
    new.hear(handled, old.message("fresh"))
    assert [request.id for request in new.requests()] == [1, 2, 3, 4]
    assert new.fate(running) == "queued"
    waiting = sa.text("SELECT queueing_lock FROM procrastinate_jobs ORDER BY 1")
    assert new.do(lambda tx: tx.execute(waiting).scalars().all()) == [
        f"thread-{n}" for n in (2, 3, 4)
    ]


def test_no_id_is_given_out_twice_though_its_row_was_deleted(old, new):
    read_up_to = old.do(local.say, "t", "ana", "long ago").id
    old.do(lambda tx: tx.execute(sa.delete(schema.local_messages)))
    copy(old.ledger, new.ledger)
    assert new.do(local.say, "t", "ana", "today").id > read_up_to


def test_a_ledger_that_is_in_use_or_a_database_that_is_not_empty_is_refused(old, new):
    with Ledger.open(old.ledger.database.path, FakeClock()) as running:
        running.database.try_lead()
        with pytest.raises(AlreadyRunning):
            copy(old.ledger, new.ledger)
    new.do(local.say, "t", "ana", "already here")
    before = new.do(everything)
    with pytest.raises(ConnectorError, match="holds a ledger already"):
        copy(old.ledger, new.ledger)
    assert new.do(everything) == before
