import re
from contextlib import aclosing, asynccontextmanager

from connector.clock import Clock
from connector.testing import BotPost, Said
from tests.support.discord.guild import BOT, HISTORY, OTHER_BOT, PEOPLE, TEXT, VIEW
from tests.support.discord.server import StandIn

_SMALL_PRINT = re.compile(r"\n?-# \w+\Z")


class DiscordWorld:
    name = "discord"
    people = PEOPLE

    def __init__(self, server):
        self.server = server
        self.guild = server.guild
        self.channel = self.guild.add_channel("general")
        self.settings = {"token": server.token, "base_url": f"{self.guild.origin}/api/v10"}

    async def say(
        self, text, *, by="ana", thread=None, mention=True, file=None, channel=None, **fields
    ):
        channel = channel or self.channel
        if thread and thread not in self.guild.channels:
            self.guild.add_thread(channel, on=thread)
        if file:
            fields["attachments"] = [self.guild.add_file(*file)]
        content = f"<@{BOT}> " * mention + text
        message = self.guild.post(thread or channel, content, PEOPLE.get(by, by), **fields)
        own = message["id"] if self.guild.channels[channel]["type"] == TEXT else channel
        return Said(channel, thread or own, message["id"])

    async def edit(self, said, text):
        self.guild.edit(self.guild.find(said.message_id), f"<@{BOT}> {text}")

    async def say_to(self, name, text, *, thread):
        return await self.say(f"<@{PEOPLE[name]}> {text}", thread=thread, mention=False)

    async def reply(self, to, text, *, mention=True, ping=False):
        target = self.guild.find(to.message_id)
        place = target["channel_id"]
        fields = {"mentions": [target["author"]]} if ping else {}
        fields["message_reference"] = {"type": 0, "channel_id": place, "message_id": target["id"]}
        thread = None if place == self.channel else place
        return await self.say(
            text, thread=thread, mention=mention, type=19, referenced_message=target, **fields
        )

    async def say_under(self, post, text):
        return await self.say(text, thread=post.message_id)

    async def say_as_bot(self, text):
        return await self.say(text, by=OTHER_BOT), OTHER_BOT

    async def say_richly(self, text, extra):
        return await self.say(text, embeds=[{"type": "rich", "description": extra}])

    async def say_nonsense(self):
        await self.say("Nonsense", mentions="nobody")

    async def add_broken_channel(self):
        broken = self.guild.add_channel("broken")
        self.guild.deny(broken, HISTORY)
        return broken

    async def delete(self, post):
        self.guild.delete(self.guild.find(post.message_id))

    async def react(self, post, emoji):
        self.guild.react(self.guild.find(post.message_id), emoji, PEOPLE["ana"])

    async def press(self, post, label):
        message = self.guild.find(post.message_id)
        (button,) = (each for each in _buttons(message) if each["label"] == label)
        press = {"id": self.guild.new_id(), "type": 3, "token": "press-token", "message": message}
        press |= {"channel_id": message["channel_id"], "member": self.guild.member(PEOPLE["ana"])}
        press["data"] = {"component_type": 2, "custom_id": button["custom_id"]}
        self.guild.announce("INTERACTION_CREATE", press)

    async def posts(self, channel=None):
        channel, channels = channel or self.channel, self.guild.channels
        places = [id for id in channels if channel in (id, channels[id].get("parent_id"))]
        found = (m for place in places for m in self.guild.messages[place].values())
        ours = sorted((m for m in found if m["author"]["id"] == BOT), key=lambda m: int(m["id"]))
        return [self._as_seen(message, channel) for message in ours]

    async def reactions(self, said):
        return list(self.guild.reactions[said.message_id])

    async def remove_bot(self):
        self.guild.deny(self.channel, VIEW)

    async def go_away(self):
        await self.server.go_away()

    async def come_back(self):
        await self.server.come_back()

    def _as_seen(self, message, channel):
        pings = [each["id"] for each in message["mentions"]] + message["mention_roles"]
        files = [self.guild.files[each["id"]] for each in message["attachments"]]
        return BotPost(
            thread=None if message["channel_id"] == channel else message["channel_id"],
            message_id=message["id"],
            text=_SMALL_PRINT.sub("", message["content"]),
            pings=(*pings, *["everyone"] * message["mention_everyone"]),
            file=files[0] if files else None,
            buttons=tuple(each["label"] for each in _buttons(message)),
        )


def _buttons(message):
    return [button for row in message["components"] for button in row["components"]]


@asynccontextmanager
async def discord_world(clock=None):
    async with aclosing(StandIn(clock or Clock())) as server:
        await server.come_back()
        yield DiscordWorld(server)
