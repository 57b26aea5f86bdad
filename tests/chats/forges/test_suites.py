"""Both forges, through the suites that `connector.testing` ships."""

import pytest

from connector.testing import (
    ChatSuite,
    DeletedPostsSuite,
    EarlierFilesSuite,
    EditsSuite,
    FilesSuite,
    HearsReactionsSuite,
    InspectsSuite,
    MentionsSuite,
    ReactsSuite,
    RemoteChatSuite,
    ScheduledSuite,
    ThreadsSuite,
)
from tests.support.gitea.world import gitea_world


class Forge(
    ChatSuite,
    ThreadsSuite,
    RemoteChatSuite,
    EditsSuite,
    ReactsSuite,
    InspectsSuite,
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
