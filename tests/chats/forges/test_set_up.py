"""`init` and `doctor`."""

import asyncio
import tomllib

import pytest

from connector.clock import Clock
from connector.config.sources import Sources
from connector.setup.doctor import examine
from connector.setup.init import Flags, init
from tests.support.interview import Typist
from tests.support.process import toml

pytestmark = pytest.mark.slow


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path / "config.toml"


async def test_init_asks_again_after_each_mistake_and_allows_a_login_by_its_id(world, file, clock):
    address = world.settings.get("url") or world.settings["base_url"]
    token = world.settings["token"]
    typist = Typist(
        [
            *("http://git.example.org", "", f"{address}/acme/shop", ""),
            address.removeprefix("http://"),
            *("wrong", "", f" {token} "),
            *("acme/none", "", f"{world.repository.upper()},"),
        ]
    )
    flags = Flags(chat=world.name, agent="echo", allow=["ana"])

    await asyncio.to_thread(init, Sources(file), flags, typist, clock)

    written = tomllib.loads(file.read_text())
    assert written["allow"] == [f"{world.name}:{world.people['ana']}"]
    assert written["chat"][world.name]["token"] == token
    wrong_place = "no forge answers" if world.name == "gitea" else "/api/v3\n"
    assert typist.screen.index(wrong_place) < typist.screen.index("token (")
    assert f"The bot is in: {world.repository}" in typist.screen
    for mistake in ("must start with https://", "does not accept the token", "misspelt"):
        assert mistake in typist.screen
    assert token not in typist.screen
    assert [each for each in await examine(Sources(file), clock) if not each.ok] == []


async def test_doctor_notes_a_public_repository_and_on_gitea_who_can_edit_unseen(
    world, file, clock
):
    await world.make_public()
    file.write_text(toml({"allow": [world.people["ana"]], "chat": {world.name: world.settings}}))

    findings = await examine(Sources(file), clock)

    notes = "\n".join(each.detail for each in findings if each.ok and each.fix)
    assert f"{world.repository} is public: everyone reads the answers" in notes
    unseen = f"in {world.repository}: ben ({world.people['ben']})"
    assert (unseen in notes) == (world.name == "gitea")
