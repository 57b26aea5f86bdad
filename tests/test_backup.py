import shutil
import sqlite3
from contextlib import closing

import pytest

from connector.clock import Clock
from connector.errors import ConnectorError, UsageError
from connector.ledger.engine.ledger import Ledger
from connector.ledger.maintenance.backup import back_up
from connector.ledger.tables import local


@pytest.fixture
def ledger(tmp_path):
    with Ledger.open(tmp_path / "state" / "ledger.db", Clock()) as opened:
        with opened.write() as tx:
            local.say(tx, "t", "ana", "committed")
        yield opened


def texts_in(file):
    with closing(sqlite3.connect(file)) as copy:
        assert copy.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return [text for (text,) in copy.execute("SELECT text FROM local_messages")]


def test_it_has_what_is_committed_and_replaces_only_an_earlier_backup(ledger, tmp_path):
    copy = tmp_path / "it's a copy?.db"
    with ledger.write() as tx:
        local.say(tx, "t", "ana", "under way")
        back_up(ledger.database.path, copy)
    assert texts_in(copy) == ["committed"]
    back_up(ledger.database.path, copy)
    assert texts_in(copy) == ["committed", "under way"]
    assert copy.stat().st_mode & 0o777 == 0o600
    assert {file.name for file in tmp_path.iterdir()} == {"state", copy.name}


@pytest.mark.parametrize(
    "target",
    [
        *("state/ledger.db", "state/ledger.db-wal", "state/ledger.db.made", "link", "twin"),
        *("notes.txt", "other/ledger.db", "no/such/folder.db"),
    ],
)
def test_it_overwrites_nothing_else(ledger, tmp_path, target):
    file = ledger.database.path
    (tmp_path / "link").symlink_to(file)
    (tmp_path / "twin").hardlink_to(file)
    (tmp_path / "notes.txt").write_text("mine")
    Ledger.open(tmp_path / "other" / "ledger.db", Clock()).close()
    with pytest.raises(UsageError, match="another path"):
        back_up(file, tmp_path / target)


def test_a_damaged_ledger_leaves_the_last_backup_whole(ledger, tmp_path):
    file, copy = ledger.database.path, tmp_path / "copy.db"
    back_up(file, copy)
    ledger.close()
    file.write_bytes(file.read_bytes()[:5000])
    with pytest.raises(ConnectorError, match="No backup was written"):
        back_up(file, copy)
    assert texts_in(copy) == ["committed"]
    assert not list(tmp_path.glob(".copy*"))


def test_without_a_ledger_or_on_postgresql_it_says_so(tmp_path):
    with pytest.raises(ConnectorError, match="no ledger"):
        back_up(tmp_path / "state" / "ledger.db", tmp_path / "copy.db")
    with pytest.raises(UsageError, match="pg_dump"):
        back_up("postgresql:///connector", tmp_path / "copy.db")
    assert not list(tmp_path.iterdir())


async def test_a_backup_of_a_live_run_restores_as_the_docs_say(operator):
    def say(text):
        with operator.ledger() as ledger, ledger.write() as tx:
            local.say(tx, "t", "ana", text)

    run = await operator.start()
    say("before")
    await operator.states("answered")
    assert (await operator.command("backup", ".")).code == 0
    say("after")
    await operator.states("answered", "answered")
    await run.kill()

    (copy,) = operator.home.glob("ledger-*.db")
    for end in ("-wal", "-shm"):
        (operator.state_dir / f"ledger.db{end}").unlink(missing_ok=True)
    shutil.copy(copy, operator.state_dir / "ledger.db")
    await operator.start()
    say("restored")
    await operator.states("answered", "answered")
    assert [request.text for request in operator.requests()] == ["before", "restored"]
