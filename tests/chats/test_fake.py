"""The fake chat, through every suite that it can pass."""

from dataclasses import replace

import pytest

from connector import testing
from connector.ports import Attachment, Clock, Edit, Message, Reaction
from connector.testing import BotPost, FakeChat, Said


class FakeWorld:
    name, channel = "fake", "general"

    def __init__(self):
        self.people = {"ana": "ana", "ben": "ben"}
        self.chat = FakeChat(Clock())

    async def say(self, text, *, by="ana", thread=None, file=None, **more):
        id = f"m{len(self.chat.events)}"
        message = Message(thread=thread or id, text=text, **self._act(id, by), **more)
        if file:
            name, self.chat.files[name] = file
            message = replace(message, attachments=(Attachment(name, None, {}),))
        self.chat.add(message)
        return Said(self.channel, message.thread, id)

    async def say_to(self, name, text, *, thread):
        return await self.say(text, thread=thread, addressed=False, mentions=(name,), to_other=True)

    async def reply(self, to, text):
        return await self.say(text, thread=to.thread, reply_to=to.message_id)

    async def say_under(self, post, text):
        return await self.say(text, thread=post.message_id)

    async def say_as_bot(self, text):
        return await self.say(text, by="ci", from_bot=True), "ci"

    async def edit(self, said, text):
        where = {"channel": self.channel, "message_id": said.message_id}
        self.chat.add(Edit(**where, editor="ana", text=text, made_at=Clock().now()))

    async def react(self, post, emoji):
        self.chat.add(Reaction(**self._act(post.message_id), emoji=emoji))

    async def press(self, post, label):
        (value,) = [
            c.value for c in self.chat.shown[int(post.message_id)].choices if c.label == label
        ]
        self.chat.add(Reaction(**self._act(post.message_id), choice=value))

    async def delete(self, post):
        self.chat.shown[int(post.message_id)].deleted = True

    async def posts(self):
        return [
            BotPost(
                each.post.to.thread,
                str(number),
                each.text,
                pings=each.post.mentions,
                file=each.post.file and each.post.file.content,
                buttons=tuple(choice.label for choice in each.choices),
            )
            for number, each in enumerate(self.chat.shown)
        ]

    async def reactions(self, said):
        return [signal for id, signal in self.chat.reactions if id == said.message_id]

    def _act(self, message_id, by="ana"):
        who = {"sender": by, "sender_name": by}
        return {"channel": self.channel, "message_id": message_id, "made_at": Clock().now(), **who}


class TestFake(
    testing.ChatSuite,
    testing.ThreadsSuite,
    testing.EditsSuite,
    testing.ReactsSuite,
    testing.FilesSuite,
    testing.BotsSuite,
    testing.ButtonsSuite,
    testing.ChannelSuite,
    testing.DeletedPostsSuite,
    testing.EarlierFilesSuite,
    testing.HearsEditsSuite,
    testing.HearsReactionsSuite,
    testing.MentionsSuite,
    testing.RepliesSuite,
    testing.ScheduledSuite,
):
    @pytest.fixture
    def world(self):
        return FakeWorld()

    def open_chat(self, world, context):
        return world.chat
