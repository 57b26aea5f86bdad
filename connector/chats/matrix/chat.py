"""The adapter's parts, put together behind the ports."""

from collections.abc import Mapping, Sequence

from connector.chats.matrix import content
from connector.chats.matrix.client import Client
from connector.chats.matrix.history import History
from connector.chats.matrix.inspection import Inspection
from connector.chats.matrix.poster import Poster
from connector.chats.matrix.sync import Sync
from connector.ports import Address, Attachment, Feed, Message, Post, Sent, Signal, markup


class MatrixChat(Inspection):
    follow_ups = True

    def __init__(self, client: Client) -> None:
        super().__init__(client)
        self.edit_interval = client.settings.edit_interval.total_seconds()
        self._client = client
        self._history = History(client)
        self._poster = Poster(client)

    async def listen(self, feed: Feed) -> None:
        await Sync(self._client, feed).run()

    async def history(self, before: Address, limit: int) -> list[Message]:
        return await self._history.of_thread(before, limit)

    async def channel_history(self, before: Address, limit: int) -> list[Message]:
        return await self._history.of_room(before, limit)

    async def replied_to(self, reply: Address, message_id: str) -> Message | None:
        return await self._history.message(reply.channel, message_id)

    async def list_channels(self) -> Mapping[str, str]:
        rooms = await self._client.channels.joined()
        return {room: await self._client.rooms.title(room) for room in rooms}

    async def resolve_channels(self, names: Sequence[str]) -> Mapping[str, Sequence[str]]:
        return await self._client.channels.resolve(names)

    def split(self, markdown: str) -> list[str]:
        return markup.split(markdown, content.fits)

    async def send(self, post: Post) -> Sent:
        return await self._poster.send(post)

    async def find(self, post: Post) -> Sent | None:
        return await self._poster.find(post)

    async def edit(self, post: Post, message_id: str) -> None:
        await self._poster.edit(post, message_id)

    async def react(self, to: Address, signal: Signal) -> None:
        await self._poster.react(to, signal)

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        return await self._client.media.download(attachment, max_bytes)

    async def aclose(self) -> None:
        await self._client.aclose()
