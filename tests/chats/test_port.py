"""Every built-in chat, and the fake one, through the suites that `connector.testing` ships."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from connector.ports import Attachment, Clock, Message
from connector.testing import (
    BotPost,
    ChatSuite,
    EditsSuite,
    FakeChat,
    FilesSuite,
    InspectsSuite,
    ReactsSuite,
    RemoteChatSuite,
    Said,
    ThreadsSuite,
)
from tests.support.basecamp import basecamp_world, trust_no_authority
from tests.support.local import local_world
from tests.support.matrix import matrix_world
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


class Remote(BuiltIn, RemoteChatSuite, ReactsSuite, FilesSuite, InspectsSuite):
    async def test_doctor_can_compare_clocks(self, harness):
        assert await harness.chat.server_time() is not None


class TestBasecamp(Remote):
    @pytest.fixture
    async def world(self, monkeypatch, tmp_path):
        trust_no_authority(monkeypatch, tmp_path)
        async with basecamp_world() as world:
            yield world


class TestMatrix(Remote):
    @pytest.fixture
    async def world(self, synapse):
        async with matrix_world(synapse) as world:
            yield world

    def released_checkpoint(self, world):
        return RELEASED["matrix"] | {"user": world.bot.id}


class TestSlack(Remote):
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


class FakeWorld:
    name, channel = "fake", "general"

    def __init__(self):
        self.people = {"ana": "ana", "ben": "ben"}
        self.chat = FakeChat(Clock())

    async def say(self, text, *, by="ana", thread=None, file=None):
        id = f"m{len(self.chat.events)}"
        message = Message(
            channel=self.channel,
            thread=thread or id,
            message_id=id,
            sender=by,
            sender_name=by,
            text=text,
            made_at=Clock().now(),
        )
        if file:
            name, self.chat.files[name] = file
            message = replace(message, attachments=(Attachment(name, None, {}),))
        self.chat.add(message)
        return Said(self.channel, message.thread, id)

    async def posts(self):
        return [
            BotPost(
                each.post.to.thread,
                str(number),
                each.text,
                file=each.post.file and each.post.file.content,
            )
            for number, each in enumerate(self.chat.shown)
        ]

    async def reactions(self, said):
        return [signal for id, signal in self.chat.reactions if id == said.message_id]


class TestFake(ChatSuite, ThreadsSuite, EditsSuite, ReactsSuite, FilesSuite):
    @pytest.fixture
    def world(self):
        return FakeWorld()

    def open_chat(self, world, context):
        return world.chat
