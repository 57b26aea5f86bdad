"""Turns what the gateway pushes, and what a sweep reads, into the feed's events."""

from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any
from urllib.parse import quote

from connector.chats.discord import incoming, snowflakes
from connector.chats.discord.api import GONE, Api, ignoring
from connector.chats.discord.directory import Directory
from connector.chats.discord.incoming import Place
from connector.chats.discord.payloads import Deleted, Posted, Pressed, Reacted, User
from connector.ports import Address, ChatError, FeedEvent, Reaction, Withdrawal

EVENTS = (
    "MESSAGE_CREATE",
    "MESSAGE_UPDATE",
    "MESSAGE_DELETE",
    "MESSAGE_DELETE_BULK",
    "MESSAGE_REACTION_ADD",
    "INTERACTION_CREATE",
)

_ANSWERS = ("✅", "👍", "❌", "👎")
_PRESS = 3  # the type of interaction
_ACKNOWLEDGE = {"type": 6}  # and show nothing. Without this, the person is told that it failed


def of_posted(posted: Posted, place: Place) -> list[FeedEvent]:
    """Return the message, and then its edit if it has had one."""
    if not posted.spoken or posted.author.id == place.bot:
        return []
    message, edited_at = incoming.to_message(posted, place), posted.edited_timestamp
    return [message, incoming.to_edit(message, edited_at)] if edited_at else [message]


class Events:
    def __init__(self, api: Api, directory: Directory) -> None:
        self._api = api
        self._directory = directory

    async def of_pushed(self, name: str, data: Any, floor: int) -> list[FeedEvent]:
        """Read one of `EVENTS`. What happened at or before `floor` is old news."""
        match name:
            case "MESSAGE_CREATE":
                posted = Posted.model_validate(data)
                return of_posted(posted, await self._directory.place(posted.channel_id))
            # An update is also sent for a pin, a link's preview or a new thread.
            case "MESSAGE_UPDATE" if data.get("edited_timestamp"):
                return await self._edited(Posted.model_validate(data), floor)
            case "MESSAGE_DELETE" | "MESSAGE_DELETE_BULK":
                deleted = Deleted.model_validate({"ids": [data.get("id")]} | data)
                home = await self._home(deleted.channel_id)
                return [Withdrawal(home, str(each)) for each in deleted.ids]
            case "MESSAGE_REACTION_ADD":
                return await self._reacted(Reacted.model_validate(data))
            case "INTERACTION_CREATE" if data.get("type") == _PRESS:
                return await self._pressed(Pressed.model_validate(data))
        return []

    async def reactions_on(self, to: Address, message_id: str) -> AsyncIterator[Reaction]:
        """Read the answers that a question has been given by now."""
        me = await self._directory.me()
        for channel in dict.fromkeys([to.thread or to.channel, to.channel]):
            with ignoring(*GONE):
                path = f"/channels/{channel}/messages/{message_id}"
                for count in (await self._api.get(Posted, path)).reactions:
                    if (emoji := count.emoji.name or "").startswith(_ANSWERS):
                        who = f"{path}/reactions/{quote(emoji, safe='')}"
                        for user in await self._api.get_all(User, who, limit=100):
                            if user.id != me.id:
                                yield self._reaction(to.channel, int(message_id), user, emoji)
                return

    async def _edited(self, posted: Posted, floor: int) -> list[FeedEvent]:
        place, edited_at = await self._directory.place(posted.channel_id), posted.edited_timestamp
        if not (edited_at and snowflakes.at(edited_at) > floor and of_posted(posted, place)):
            return []
        # The edit may be what added the mention. If not, the message is a harmless repeat.
        message = replace(incoming.to_message(posted, place), made_at=edited_at)
        edit = incoming.to_edit(message, edited_at)
        return [message, edit] if message.addressed else [edit]

    async def _reacted(self, event: Reacted) -> list[FeedEvent]:
        me, emoji = await self._directory.me(), event.emoji.name or ""
        on_ours = event.message_author_id in (me.id, None)
        if event.user_id == me.id or not on_ours or not emoji.startswith(_ANSWERS):
            return []
        if event.member:
            user = event.member.user
        else:
            user = await self._api.get(User, f"/users/{event.user_id}")
        return [self._reaction(await self._home(event.channel_id), event.message_id, user, emoji)]

    async def _pressed(self, press: Pressed) -> list[FeedEvent]:
        with suppress(ChatError):  # the press counts all the same
            path = f"/interactions/{press.id}/{press.token}/callback"
            await self._api.call("POST", path, _ACKNOWLEDGE)
        if (user := press.member.user if press.member else press.user) is None:
            return []
        reaction = self._reaction(await self._home(press.channel_id), press.message.id, user, "")
        return [replace(reaction, choice=press.data.custom_id)]

    def _reaction(self, channel: str, message_id: int, user: User, emoji: str) -> Reaction:
        just_after = snowflakes.time_of(message_id) + timedelta(milliseconds=1)
        return Reaction(
            channel=channel,
            message_id=str(message_id),
            sender=str(user.id),
            sender_name=user.name,
            made_at=max(self._api.now(), just_after),
            emoji=emoji,
            from_bot=user.bot,
        )

    async def _home(self, channel_id: int) -> str:
        return str((await self._directory.channel(channel_id)).home)
