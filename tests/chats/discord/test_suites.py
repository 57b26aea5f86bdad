import pytest

from connector import testing
from tests.support.discord import discord_world


@pytest.mark.slow
class TestDiscord(
    testing.ChatSuite,
    testing.ThreadsSuite,
    testing.RemoteChatSuite,
    testing.EditsSuite,
    testing.ReactsSuite,
    testing.FilesSuite,
    testing.InspectsSuite,
    testing.ListsChannelsSuite,
    testing.HearsEditsSuite,
    testing.HearsReactionsSuite,
    testing.ButtonsSuite,
    testing.MentionsSuite,
    testing.RepliesSuite,
    testing.ChannelSuite,
    testing.EarlierFilesSuite,
    testing.BotsSuite,
    testing.ScheduledSuite,
    testing.NonsenseSuite,
    testing.BrokenChannelSuite,
    testing.OutageSuite,
    testing.DeletedPostsSuite,
    testing.RichMessagesSuite,
):
    @pytest.fixture
    async def world(self):
        async with discord_world() as world:
            yield world
