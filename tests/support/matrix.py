"""People in a room of a real homeserver, acting as their clients would."""

import asyncio
import html
import json
import secrets
from contextlib import AsyncExitStack, asynccontextmanager
from urllib.parse import quote

import aiohttp

from connector.testing import BotPost, Said
from tests.support.synapse import running_synapse


def in_thread(root):
    relation = {"rel_type": "m.thread", "event_id": root, "is_falling_back": True}
    return {"m.relates_to": relation | {"m.in_reply_to": {"event_id": root}}}


def relation_of(event):
    return event["content"].get("m.relates_to", {})


class MatrixWorld:
    name = "matrix"

    def __init__(self, server, http):
        self.server = server
        self.channel = None
        self.accounts = {}  # by name, with the bot's under "bot"
        self.people = {}
        self._http = http

    @property
    def bot(self):
        return self.accounts["bot"]

    @property
    def settings(self):
        return {"homeserver": self.server.url, "token": self.bot.token}

    async def add_account(self, name):
        account = await asyncio.to_thread(self.server.register, name)
        self.accounts[name] = account
        if name != "bot":
            self.people[name] = account.id

    async def request(self, by, method, path, **options):
        headers = {"Authorization": f"Bearer {self.accounts[by].token}"}
        url = f"{self.server.url}/_matrix/{path}"
        async with self._http.request(method, url, headers=headers, **options) as response:
            assert response.ok, await response.text()
            return await response.read()

    async def call(self, by, method, path, body=None, **query):
        answer = await self.request(by, method, f"client/v3/{path}", json=body, params=query)
        return json.loads(answer)

    async def upload(self, data, *, by="ana"):
        answer = await self.request(by, "POST", "media/v3/upload", data=data)
        return json.loads(answer)["content_uri"]

    async def download(self, url):
        path = f"client/v1/media/download/{url.removeprefix('mxc://')}"
        return await self.request("ana", "GET", path)

    async def create_room(self, *members, by="ana", invite=(), **options):
        """`members` have joined when this returns. Those in `invite` are only invited."""
        invited = [self.accounts[name].id for name in (*members, *invite)]
        made = await self.call(by, "POST", "createRoom", {"invite": invited, **options})
        for name in members:
            await self.call(name, "POST", f"join/{made['room_id']}", {})
        return made["room_id"]

    async def send(self, content, *, by="ana", room=None, kind="m.room.message"):
        path = f"rooms/{room or self.channel}/send/{kind}/{secrets.token_hex(8)}"
        return (await self.call(by, "PUT", path, content))["event_id"]

    def content(self, text, *, mention=True):
        """As Element writes it: a mention is the name in `body` and a link in the HTML.

        `mention` may name whom to mention in place of the bot.
        """
        if not mention:
            return {"msgtype": "m.text", "body": text, "m.mentions": {}}
        name = "bot" if mention is True else mention
        user = self.accounts[name].id
        pill = f'<a href="https://matrix.to/#/{user}">{name}</a>'
        return {
            "msgtype": "m.text",
            "body": f"{name}: {text}",
            "format": "org.matrix.custom.html",
            "formatted_body": f"{pill}: {html.escape(text)}",
            "m.mentions": {"user_ids": [user]},
        }

    async def say(self, text, *, by="ana", thread=None, mention=True, file=None, room=None):
        content = self.content(text, mention=mention)
        if file:
            name, data = file
            url = await self.upload(data, by=by)
            content |= {"msgtype": "m.file", "filename": name, "url": url}
            content |= {"info": {"size": len(data)}}
        if thread:
            content |= in_thread(thread)
        event_id = await self.send(content, by=by, room=room)
        return Said(room or self.channel, thread or event_id, event_id)

    async def edit(self, said, text, *, by="ana", mention=True):
        new = self.content(text, mention=mention)
        content = {
            "msgtype": "m.text",
            "body": f"* {new['body']}",
            "m.mentions": new["m.mentions"],
            "m.new_content": new,
            "m.relates_to": {"rel_type": "m.replace", "event_id": said.message_id},
        }
        return await self.send(content, by=by, room=said.channel)

    async def say_to(self, name, text, *, thread):
        content = self.content(text, mention=name) | in_thread(thread)
        return Said(self.channel, thread, await self.send(content))

    async def reply(self, to, text):
        relation = {"m.relates_to": {"m.in_reply_to": {"event_id": to.message_id}}}
        event_id = await self.send(self.content(text) | relation)
        return Said(self.channel, event_id, event_id)

    async def say_under(self, post, text):
        return await self.say(text, thread=post.message_id)

    async def say_as_bot(self, text):
        """Ben's account plays the bot: only the kind of message tells one in Matrix."""
        event_id = await self.send(self.content(text) | {"msgtype": "m.notice"}, by="ben")
        return Said(self.channel, event_id, event_id), self.people["ben"]

    async def react(self, post, emoji, *, by="ana"):
        relation = {"rel_type": "m.annotation", "event_id": post.message_id, "key": emoji}
        return await self.send({"m.relates_to": relation}, by=by, kind="m.reaction")

    async def delete(self, said, *, by="ana"):
        room = self.channel if isinstance(said, BotPost) else said.channel
        path = f"rooms/{room}/redact/{quote(said.message_id)}/{secrets.token_hex(8)}"
        await self.call(by, "PUT", path, {})

    async def events(self, room=None):
        """The room's whole timeline, oldest first."""
        events, query = [], {"dir": "f", "limit": 1000}
        while True:
            page = await self.call("ana", "GET", f"rooms/{room or self.channel}/messages", **query)
            events += page["chunk"]
            if "end" not in page:
                return events
            query["from"] = page["end"]

    async def posts(self, room=None):
        return await self._posts_among(await self.events(room))

    async def latest_posts(self):
        only_ours = json.dumps({"senders": [self.bot.id], "types": ["m.room.message"]})
        path = f"rooms/{self.channel}/messages"
        page = await self.call("ana", "GET", path, dir="b", limit=30, filter=only_ours)
        return await self._posts_among(reversed(page["chunk"]))

    async def _posts_among(self, events):
        originals, latest = [], {}
        for event in events:
            if event["sender"] != self.bot.id or "body" not in event["content"]:
                continue
            if relation_of(event).get("rel_type") == "m.replace":
                latest[relation_of(event)["event_id"]] = event["content"]["m.new_content"]
            else:
                originals.append(event)
        return [await self._post(event, latest.get(event["event_id"])) for event in originals]

    async def _post(self, event, edited):
        content, relation = event["content"], relation_of(event)
        # Without `m.mentions`, the server pings whoever the text names.
        mentions = content["m.mentions"]
        pings = [*mentions.get("user_ids", []), *(["@room"] if mentions.get("room") else [])]
        return BotPost(
            thread=relation["event_id"] if relation.get("rel_type") == "m.thread" else None,
            message_id=event["event_id"],
            text=(edited or content)["body"],
            pings=tuple(pings),
            file=await self.download(content["url"]) if "url" in content else None,
        )

    async def reactions(self, said):
        return [
            relation_of(event)["key"]
            for event in await self.events(said.channel)
            if event["type"] == "m.reaction"
            and relation_of(event).get("event_id") == said.message_id
        ]

    async def remove_bot(self):
        await self.call("ana", "POST", f"rooms/{self.channel}/kick", {"user_id": self.bot.id})


@asynccontextmanager
async def matrix_world(server=None):
    """Without a `server`, one is started for this world alone."""
    async with AsyncExitStack() as stack:
        server = server or stack.enter_context(running_synapse())
        # No connection is kept, so that the world outlasts a restart of its server.
        http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True))
        world = MatrixWorld(server, await stack.enter_async_context(http))
        await asyncio.gather(*map(world.add_account, ("bot", "ana", "ben")))
        world.channel = await world.create_room("bot", "ben")
        yield world
