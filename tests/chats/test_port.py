"""Every built-in chat, through the suites that `connector.testing` ships."""

import json
from pathlib import Path

import pytest

from connector import testing
from connector.testing import (
    ChatSuite,
    EditsSuite,
    FilesSuite,
    InspectsSuite,
    ListsChannelsSuite,
    ReactsSuite,
    RemoteChatSuite,
    ThreadsSuite,
)
from tests.support.basecamp import basecamp_world, trust_no_authority
from tests.support.local import local_world
from tests.support.matrix_faults import faulty_world
from tests.support.slack import slack_world

RELEASED = json.loads((Path(__file__).parents[1] / "releases/v1/checkpoints.json").read_text())


class BuiltIn(ChatSuite, ThreadsSuite, EditsSuite):
    def released_checkpoint(self, world):
        return RELEASED[world.name]

    async def test_it_goes_on_from_the_first_releases_checkpoint(self, harness):
        await harness.world.say("Perhaps read by the first release")
        said = await harness.world.say("Said during the upgrade")
        harness.feed.checkpoint = self.released_checkpoint(harness.world)

        async with harness.listening():
            assert (await harness.heard(said)).text == "Said during the upgrade"

        assert harness.feed.gaps == []


class Remote(BuiltIn, RemoteChatSuite, ReactsSuite, FilesSuite, InspectsSuite, ListsChannelsSuite):
    async def test_doctor_can_compare_clocks(self, harness):
        assert await harness.chat.server_time() is not None


@pytest.mark.slow
class Hosted(
    Remote,
    testing.BotsSuite,
    testing.DeletedPostsSuite,
    testing.EarlierFilesSuite,
    testing.HearsEditsSuite,
    testing.HearsReactionsSuite,
    testing.MentionsSuite,
    testing.NonsenseSuite,
    testing.OutageSuite,
    testing.RichMessagesSuite,
    testing.ScheduledSuite,
):
    pass


class TestBasecamp(Hosted):
    @pytest.fixture
    async def world(self, monkeypatch, tmp_path):
        trust_no_authority(monkeypatch, tmp_path)
        async with basecamp_world() as world:
            yield world


class TestMatrix(Hosted, testing.BrokenChannelSuite, testing.ChannelSuite, testing.RepliesSuite):
    @pytest.fixture
    async def world(self, synapse):
        async with faulty_world(synapse) as world:
            yield world

    def released_checkpoint(self, world):
        return RELEASED["matrix"] | {"user": world.bot.id}


class TestSlack(Hosted, testing.BrokenChannelSuite, testing.ButtonsSuite, testing.ChannelSuite):
    @pytest.fixture
    async def world(self):
        async with slack_world() as world:
            yield world


class TestLocal(BuiltIn):
    @pytest.fixture
    async def world(self):
        async with local_world() as world:
            yield world

    def open_chat(self, world, context):
        return world.open_chat()
