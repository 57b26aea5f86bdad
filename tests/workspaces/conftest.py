from contextlib import closing

import pytest

from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.ledger import Ledger
from connector.testing import FakeClock
from tests.support.repositories import Team, commit, git
from tests.support.steps import Steps


@pytest.fixture
def repo(tmp_path, monkeypatch):
    identity = "[user]\nname = Olga\nemail = olga@example.org\n"
    (tmp_path / "gitconfig").write_text(identity)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    git(tmp_path, "init", "-b", "trunk", "the repo")
    commit(tmp_path / "the repo", "app/code.py")
    return tmp_path / "the repo"


@pytest.fixture
async def team(repo, tmp_path):
    with (
        Ledger.open(tmp_path / "ledger.db", FakeClock()) as ledger,
        closing(AsyncLedger(ledger)) as threaded,
    ):
        yield Team(Steps(ledger, tmp_path), threaded, repo, tmp_path)
