"""Both forges, through the suites that `connector.testing` ships."""

from dataclasses import replace

import pytest

from connector.testing import (
    BotsSuite,
    BrokenChannelSuite,
    ChatSuite,
    DeletedPostsSuite,
    EarlierFilesSuite,
    EditsSuite,
    FilesSuite,
    HearsEditsSuite,
    HearsReactionsSuite,
    InspectsSuite,
    ListsChannelsSuite,
    MentionsSuite,
    NonsenseSuite,
    OutageSuite,
    ReactsSuite,
    RemoteChatSuite,
    ScheduledSuite,
    ThreadsSuite,
)
from tests.support.gitea.server import ABSENT, PROGRAM, running_gitea
from tests.support.gitea.world import gitea_world
from tests.support.github.world import Hurried, github_world


class Forge(
    ChatSuite,
    ThreadsSuite,
    RemoteChatSuite,
    EditsSuite,
    ReactsSuite,
    InspectsSuite,
    ListsChannelsSuite,
    HearsReactionsSuite,
    MentionsSuite,
    ScheduledSuite,
    DeletedPostsSuite,
):
    pass


class TestGitea(Forge, FilesSuite, EarlierFilesSuite):
    @pytest.fixture
    async def world(self, gitea):
        async with gitea_world(gitea) as world:
            yield world


class TestGiteaWithTwoRepositories(BrokenChannelSuite):
    @pytest.fixture
    async def world(self, gitea):
        async with gitea_world(gitea) as world:
            await world.list_another()
            yield world


class TestGiteaWithTrustedEdits(HearsEditsSuite):
    @pytest.fixture
    async def world(self, gitea):
        async with gitea_world(gitea) as world:
            world.settings["trust_edits"] = True
            yield world


@pytest.mark.slow
@pytest.mark.skipif(not PROGRAM.exists(), reason=ABSENT)
class TestGiteaThatGoesAway(OutageSuite):
    @pytest.fixture(scope="class")
    @staticmethod
    def server():
        with running_gitea() as server:
            yield server

    @pytest.fixture
    async def world(self, server):
        async with gitea_world(server=server) as world:
            yield world


@pytest.mark.slow
class TestGitHub(Forge, HearsEditsSuite, BotsSuite, NonsenseSuite, BrokenChannelSuite, OutageSuite):
    @pytest.fixture
    async def world(self):
        async with github_world() as world:
            await world.list_another()
            yield world

    def open_chat(self, world, context):
        return super().open_chat(world, replace(context, clock=Hurried()))
