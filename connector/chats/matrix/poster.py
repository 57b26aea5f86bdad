"""Sending, and finding what we sent.

A repeated transaction id makes no second event, but only on one device and for about a day. So each
post also carries a marker that `find` can look for.
"""

import asyncio
import secrets

from connector.chats.matrix import content
from connector.chats.matrix.client import Client
from connector.chats.matrix.events import CLOCK_SKEW, ENCRYPTED, MARKER, MESSAGE, REACTION, Json
from connector.chats.matrix.homeserver import required
from connector.chats.matrix.transport import Rejected, path
from connector.ports import Address, Post, Refused, Sent, Signal, Throttled, Unavailable

_EMOJI = {Signal.WAITING: "⏳", Signal.WORKING: "👀"}


class Poster:
    def __init__(self, client: Client) -> None:
        self._server = client.server
        self._rooms = client.rooms
        self._timeline = client.timeline
        self._encryption = client.encryption
        self._media = client.media

    async def send(self, post: Post) -> Sent:
        room = post.to.channel
        if post.file:
            body = await self._media.upload(post.file, await self._rooms.is_encrypted(room))
        else:
            body = await self._words(post)
        event_id = await self._say(room, content.id_of(post), content.message(post, body))
        if not post.expects_reply:
            return Sent(event_id)
        try:
            event = await self._timeline.event(room, event_id)
        except Throttled as error:  # `Throttled` would claim that nothing was posted
            raise Unavailable(str(error), error.retry_after) from error
        return Sent(event_id, event.made_at if event else None)

    async def find(self, post: Post) -> Sent | None:
        try:
            return await self._search(post)
        except Rejected:
            # We may never be let in to look. The post may be there, but its transaction id makes
            # sending it again safe.
            return None

    async def _search(self, post: Post) -> Sent | None:
        me, marker = await self._server.me(), content.id_of(post)
        async for event in self._timeline.backwards(post.to.channel, content.thread_root(post.to)):
            if event.sender != me:
                # Only our own server's clock is trusted to end the search.
                if event.sender.partition(":")[2] != me.partition(":")[2]:
                    continue
            elif event.content.get(MARKER) == marker:
                return Sent(event.id, event.made_at)
            if event.made_at < min(post.created_at, post.asked_at or post.created_at) - CLOCK_SKEW:
                break
        return None

    async def edit(self, post: Post, message_id: str) -> None:
        await self._refuse_if_deleted(post.to.channel, message_id)
        body = content.edit(post, message_id, await self._words(post))
        # Repeating an edit is harmless, while repeating its id would drop the new text.
        await self._say(post.to.channel, secrets.token_hex(16), body)
        await self._refuse_if_deleted(post.to.channel, message_id)  # while the edit was on its way

    async def _refuse_if_deleted(self, room: str, message_id: str) -> None:
        """A server takes an edit of a deleted message, but no reader sees it."""
        original = await self._timeline.event(room, message_id)
        if not (original and original.content):
            raise Refused("the message to edit was deleted")

    async def react(self, to: Address, signal: Signal) -> None:
        """Send a reaction, unencrypted: it is only a relation, and those are never encrypted."""
        reaction = content.reaction(to.message_id, _EMOJI[signal])
        try:
            await self._put(to.channel, REACTION, content.digest(to.message_id, signal), reaction)
        except Rejected as error:
            if error.code != "M_DUPLICATE_ANNOTATION":
                raise

    async def announce(self, room: str, topic: str, text: str) -> None:
        """Post a fixed notice about encryption. Nothing else may be sent in the clear."""
        body: Json = content.text(text) | {"m.mentions": {}}
        if self._encryption.obstacle:
            await self._put(room, MESSAGE, content.digest(room, topic), body)
        else:
            await self._say(room, content.digest(room, topic), body)

    async def _words(self, post: Post) -> Json:
        pinged = content.pinged(post)
        named = [user for user in post.mentions if user in pinged]
        names = {user: await self._rooms.name(post.to.channel, user) for user in named}
        if len(post.text) <= content.SHORT:
            return content.text(post.text, names, notify=bool(pinged))
        return await asyncio.to_thread(content.text, post.text, names, notify=bool(pinged))

    async def _say(self, room: str, transaction: str, body: Json) -> str:
        if (rules := await self._rooms.encryption(room)) is None:
            return await self._put(room, MESSAGE, transaction, body)
        members = frozenset(await self._rooms.members(room))
        locked = await self._encryption.lock(room, members, rules, body)
        # These stay unencrypted: the server reads the relation, and `find` the marker.
        outside = {key: body[key] for key in ("m.relates_to", MARKER) if key in body}
        return await self._put(room, ENCRYPTED, transaction, locked | outside)

    async def _put(self, room: str, kind: str, transaction: str, body: Json) -> str:
        target = path("v3/rooms/{}/send/{}/{}", room, kind, transaction)
        return required(await self._server.call("PUT", target, json=body), "event_id")
