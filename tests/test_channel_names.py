"""Channels that the configuration calls by a name."""

from dataclasses import replace

import pytest
from structlog.testing import capture_logs

from connector.app.channel_names import ChannelNames, problems, resolve
from connector.config import loading
from connector.config.policy import policy_of
from connector.config.sources import Sources
from connector.ledger.engine.async_ledger import AsyncLedger
from connector.ledger.engine.ledger import Ledger
from connector.ledger.tables import runs
from connector.ports import Refused, Unavailable
from connector.testing import FakeClock
from tests.support.process import toml

SITE = {"kind": "command", "command": ["true"], "allow": ["@ana:hs"]}


class Directory:
    def __init__(self, **rooms):
        self.rooms, self.fault, self.asked = rooms, None, 0

    async def resolve_channels(self, names):
        self.asked += 1
        if self.fault:
            raise self.fault
        return {name: self.rooms.get(name[1:].removesuffix(":hs"), []) for name in names}


@pytest.fixture
def configure(tmp_path):
    def load(*tables):
        chat = {"matrix": {"homeserver": "https://hs.example", "token": "t"}}
        channels = dict.fromkeys(tables, SITE)
        file = tmp_path / "config.toml"
        file.write_text(toml({"allow": ["@ana:hs", "@ben:hs"], "chat": chat, "channels": channels}))
        return loading.load(Sources(file))

    return load


@pytest.fixture
async def start(tmp_path):
    """Starts a run, and returns its names and a function that reads its stored policy."""
    with Ledger.open(tmp_path / "ledger.db", FakeClock()) as blocking:
        ledger = AsyncLedger(blocking)

        async def started(settings, chat):
            names = ChannelNames(ledger, {"matrix": chat}, settings)
            policy = await names.added_to(policy_of(settings))
            await ledger.write(runs.start, ledger.clock.now(), runs.Process("here", 1), policy)
            return names, lambda: ledger.read(lambda tx: tx.policy)

        yield started
        ledger.close()


async def test_a_name_decides_the_agent_the_allowlist_and_what_is_served(start, configure):
    _, stored = await start(configure("#site:hs"), Directory(site=["!new", "!old"]))
    policy = replace(await stored(), served={"matrix": ["#site:hs"]})

    for room, named in (("!new", True), ("!old", True), ("!other", False)):
        assert policy.agent_for("matrix", room) == ("command" if named else "echo")
        assert policy.allows("matrix", room, "@ben:hs") is not named
        assert policy.serves("matrix", room) is named
    assert policy.channel_named("matrix", "#site:hs") == "!new"


async def test_a_channel_made_later_is_resolved_before_its_first_message(start, configure):
    with capture_logs() as logs:
        names, stored = await start(configure("#site:hs"), chat := Directory())
    assert logs[0]["why"] == '[channels."matrix:#site:hs"] matches no channel'
    chat.rooms["site"] = ["!site"]

    for _ in range(3):
        await names.before_intake("matrix", {"!site"})

    assert (await stored()).agent_for("matrix", "!site") == "command"
    assert chat.asked == 2


async def test_nothing_is_taken_in_until_a_chat_that_was_away_has_answered(start, configure):
    chat = Directory(site=["!site"])
    chat.fault = Unavailable("down")
    names, stored = await start(configure("#site:hs"), chat)

    with pytest.raises(Unavailable):
        await names.before_intake("matrix", {"!site"})
    chat.fault = None
    await names.before_intake("matrix", {"!site"})

    assert (await stored()).agent_for("matrix", "!site") == "command"


@pytest.mark.parametrize("fault", [Unavailable("down"), Refused("no scope"), None])
async def test_a_name_that_stops_resolving_keeps_its_channel(start, configure, fault):
    await start(configure("#site:hs"), Directory(site=["!site"]))
    chat = Directory()
    chat.fault = fault

    names, stored = await start(configure("#site:hs"), chat)
    await names.before_intake("matrix", {"!site"})

    assert not (await stored()).allows("matrix", "!site", "@ben:hs")


async def test_a_reload_resolves_the_tables_that_it_adds(start, configure):
    names, stored = await start(configure(), Directory(site=["!site"]))

    await names.follow(configure("#site:hs"))

    assert (await stored()).channel_named("matrix", "#site:hs") == "!site"


async def test_two_tables_for_one_channel_are_reported(configure):
    settings = configure("#site:hs", "!site")
    resolved = await resolve(settings, "matrix", Directory(site=["!site"]), FakeClock())

    (finding,) = problems(settings, resolved)

    assert finding.detail.startswith('[channels."matrix:#site:hs"] has no effect')


async def test_a_chat_without_names_has_a_table_that_is_no_id_reported(configure):
    settings = configure("site", "!site")

    (finding,) = problems(settings, await resolve(settings, "matrix", object(), FakeClock()))

    assert finding.detail == '[channels."matrix:site"] matches no channel'
