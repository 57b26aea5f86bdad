"""The plug-in, through the behaviour suites that come with the connector."""

from uuid import uuid4

import pytest
from connector_example import folder, shout

from connector.testing import AgentSuite, BotPost, ChatSuite, Said


class TestShout(AgentSuite):
    plugin = shout.plugin

    def expected(self, text):
        return text.upper()


class FolderWorld:
    """Acts as the people: writes their files, and reads the answers."""

    name = "folder"
    channel = folder.CHANNEL

    def __init__(self, path):
        self.path = path
        self.settings = {"path": path}
        self.people = {"ana": "ana", "ben": "ben"}

    async def say(self, text, *, by="ana"):
        name = uuid4().hex
        file = self.path / "in" / by / f"{name}.txt"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return Said(self.channel, name, f"{by}/{name}")

    async def posts(self):
        return [
            BotPost(file.stem, f"{file.stem}#{number}", text)
            for file in self.path.glob("out/*.md")
            for number, text in enumerate(file.read_text().split(folder.BETWEEN_POSTS))
        ]


class TestFolder(ChatSuite):
    @pytest.fixture
    def world(self, tmp_path):
        return FolderWorld(tmp_path / "folder")
