from contextlib import aclosing, asynccontextmanager
from html import escape

from connector.clock import Clock
from connector.testing import BotPost, Said
from tests.support.slack.methods import buttons, pings
from tests.support.slack.server import StandIn
from tests.support.slack.workspace import BOT, PEOPLE


class SlackWorld:
    name = "slack"
    people = PEOPLE

    def __init__(self, server):
        self.server = server
        self.workspace = server.workspace
        self.channel = self.workspace.add_channel(name="general")
        self.settings = {
            "bot_token": server.bot_token,
            "app_token": server.app_token,
            "base_url": f"{self.workspace.origin}/api/",
        }

    async def say(
        self, text, *, by="ana", thread=None, mention=True, file=None, channel=None, **fields
    ):
        channel = channel or self.channel
        if file:
            fields |= {"subtype": "file_share", "files": [self.workspace.add_file(*file)]}
        text = f"<@{BOT}> " * mention + escape(text, quote=False)
        ts = self.workspace.post(channel, text, user=PEOPLE[by], thread_ts=thread, **fields)["ts"]
        return Said(channel, thread or ts, ts)

    async def say_to(self, name, text, *, thread):
        text = f"<@{PEOPLE[name]}> {text}"
        ts = self.workspace.post(self.channel, text, user=PEOPLE["ana"], thread_ts=thread)["ts"]
        return Said(self.channel, thread, ts)

    async def say_under(self, post, text):
        return await self.say(text, thread=post.message_id)

    async def say_as_bot(self, text):
        ts = self.workspace.post(self.channel, f"<@{BOT}> {text}", user="U0CI", bot_id="B0CI")["ts"]
        return Said(self.channel, ts, ts), "B0CI"

    async def edit(self, said, text):
        self.workspace.edit(said.channel, said.message_id, text=f"<@{BOT}> {text}")

    async def react(self, post, emoji):
        name = {"👍": "+1::skin-tone-3", "👎": "-1", "✅": "white_check_mark", "❌": "x"}[emoji]
        self.workspace.react(self.channel, post.message_id, PEOPLE["ana"], name)

    async def press(self, post, label):
        blocks = self.workspace.channels[self.channel].messages[post.message_id]["blocks"]
        (button,) = [each for each in buttons(blocks) if each["text"]["text"] == label]
        self.workspace.press(self.channel, post.message_id, PEOPLE["ana"], button)

    async def say_richly(self, text, extra):
        table = {"type": "table", "rows": [[{"type": "raw_text", "text": extra}]]}
        return await self.say(text, attachments=[{"blocks": [table]}])

    async def say_nonsense(self):
        self.workspace.post(self.channel, "Whose?", user=["not", "an", "id"])

    async def add_broken_channel(self):
        return self.workspace.add_channel(error="no_permission")

    async def delete(self, post):
        self.workspace.delete(self.channel, post.message_id)

    async def posts(self, channel=None):
        messages = self.workspace.channels[channel or self.channel].messages.values()
        return [self._as_seen(message) for message in messages if message.get("user") == BOT]

    async def reactions(self, said):
        message = self.workspace.channels[said.channel].messages[said.message_id]
        return [reaction["name"] for reaction in message.get("reactions", [])]

    async def remove_bot(self):
        self.workspace.channels[self.channel].has_bot = False

    async def go_away(self):
        await self.server.go_away()

    async def come_back(self):
        await self.server.come_back()

    def _as_seen(self, message):
        thread = message.get("thread_ts")
        if files := message.get("files"):
            _, content = self.workspace.files[files[0]["id"]]
            return BotPost(thread, files[0]["id"], files[0]["name"], file=content)
        texts = (block["text"] for block in message["blocks"] if "text" in block)
        shown = "\n".join(text if isinstance(text, str) else text["text"] for text in texts)
        shown = (shown or message["text"]).replace("\u200b", "")
        labels = tuple(button["text"]["text"] for button in buttons(message["blocks"]))
        return BotPost(thread, message["ts"], shown, pings(message), buttons=labels)


@asynccontextmanager
async def slack_world(clock=None):
    async with aclosing(StandIn(clock or Clock())) as server:
        await server.come_back()
        yield SlackWorld(server)
