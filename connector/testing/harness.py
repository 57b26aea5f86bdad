"""What the chat suites work with: a world, an adapter on it, and all that outlasts a restart."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any
from uuid import uuid4

from connector.ports import Address, Chat, Clock, LooksUp, Message, Post
from connector.testing.feed import MemoryFeed, address_of
from connector.testing.world import Said, World


class ChatHarness:
    def __init__(self, world: World, open_chat: Callable[[], Chat]) -> None:
        self.world = world
        self.feed = MemoryFeed(allowed=[world.people["ana"]])
        self.chat = open_chat()
        self._open_chat = open_chat

    async def restart(self) -> None:
        await self.chat.aclose()
        self.chat = self._open_chat()

    def listening(self) -> AbstractAsyncContextManager[MemoryFeed]:
        return self.feed.listening_to(self.chat)

    def heard_ids(self) -> list[str]:
        """List the ids of the messages from the world's channel, in order of first arrival."""
        here = (m for m in self.feed.messages if m.channel == self.world.channel)
        return list(dict.fromkeys(m.message_id for m in here))

    async def heard(self, said: Said) -> Message:
        """Wait until the feed has brought the message, and return it whole."""
        await self.feed.until(lambda: said.message_id in self.heard_ids())
        message = next(m for m in self.feed.messages if m.message_id == said.message_id)
        if not message.pointer:
            return message
        assert isinstance(self.chat, LooksUp)
        whole = await self.chat.look_up(message)
        assert whole is not None
        return whole

    async def ask(self, text: str = "What changed?", **how: Any) -> Message:
        """Mention the bot, and return the message as the adapter reports it."""
        async with self.listening():
            return await self.heard(await self.world.say(text, **how))

    def post(self, to: Address | Message, text: str, **more: Any) -> Post:
        """Make a post with a new key, for the test to send."""
        address = to if isinstance(to, Address) else address_of(to)
        return Post(to=address, key=uuid4().hex, text=text, created_at=Clock().now(), **more)

    async def texts(self) -> list[str]:
        return [post.text.strip() for post in await self.world.posts()]
