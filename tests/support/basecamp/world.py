from contextlib import asynccontextmanager
from html import escape

from bs4 import BeautifulSoup

from connector.clock import Clock
from connector.testing import BotPost, Said
from tests.support.basecamp.account import ACCOUNT
from tests.support.basecamp.server import StandIn


class BasecampWorld:
    """A project. Each thread is a message with its comments, and the channel is the Campfire."""

    name = "basecamp"

    def __init__(self, server, sign_in, poll):
        self.server = server
        self.account = account = server.account
        self.ana, self.ben = account.person("Ana Lima"), account.person("Ben Okafor")
        self.bot = account.person("Bot", "Agent" if sign_in == "agent" else "User")
        self.project = account.bucket(self.ana, self.ben, self.bot)
        self.channel = str(self.project.id)
        self.people = {"ana": str(self.ana.id), "ben": str(self.ben.id)}
        self.settings = {
            "account": ACCOUNT,
            "base_url": server.url,
            "issuer": server.url,
            "poll": poll,
            **self.credentials(sign_in),
        }

    def credentials(self, sign_in):
        logins = self.server.logins
        if sign_in == "agent":
            return logins.client(self.bot)
        if sign_in == "refresh_token":
            return {"refresh_token": logins.refresh_token(self.bot)}
        return {"token": logins.access_token(self.bot, life=365 * 86400)}

    async def say(self, text, *, by="ana", thread=None, mention=True, file=None):
        account = self.account
        person = account.people[int(self.people[by])]
        html = f"{self.bot.tag} " if mention else ""
        html += escape(text).replace("\n", "<br>")
        if file:
            html += account.blob(*file).tag
        if thread is None:
            subject = text[:20].partition("\n")[0].strip()
            event = account.create("Message", self.project, person, subject, html)
        else:
            event = account.comment(account.recordings[int(thread)], person, html)
        return Said(self.channel, thread or str(event.recording.id), str(event.id))

    async def say_to(self, name, text, *, thread):
        html = f"{self.account.people[int(self.people[name])].tag} {text}"
        return self._said(self.account.comment(self._recording(thread), self.ana, html))

    async def say_as_bot(self, text):
        ci = self.account.person("CI", "Integration")
        return self._said(self.account.line(self.project, ci, f"{self.bot.tag} {text}")), str(ci.id)

    async def say_under(self, post, text):
        html, original = f"{self.bot.tag} {text}", int(post.message_id)
        return self._said(self.account.line(self.project, self.ana, html, original_id=original))

    async def edit(self, said, text):
        recording = self._written(said)
        recording.title = ""  # it was cut from the earlier words
        self.account.edit(recording, recording.creator, f"{self.bot.tag} {text}")

    async def react(self, post, emoji):
        self.account.boost(self._recording(post.message_id), self.ana, emoji)

    async def say_richly(self, text, extra):
        embed = f'<bc-attachment content-type="text/html" content="<p>{extra}</p>"></bc-attachment>'
        html = f"{self.bot.tag} {text} {embed}"
        return self._said(self.account.create("Message", self.project, self.ana, "", html))

    async def say_nonsense(self):
        await self.say("Where?")
        self.account.events[-1].garbled = True

    async def delete(self, post):
        self._recording(post.message_id).status = "trashed"

    async def posts(self, bucket=None, *, among_last=0):
        return [
            self._as_read(recording)
            for recording in [*self.account.recordings.values()][-among_last:]
            if recording.creator is self.bot
            and recording.bucket is (bucket or self.project)
            and recording.is_reply
            and recording.status == "active"
        ]

    async def latest_posts(self):
        return await self.posts(among_last=40)

    async def reactions(self, said):
        return [b["content"] for b in self._written(said).boosts if b["booster"] is self.bot]

    async def remove_bot(self):
        self.project.members.discard(self.bot)

    async def go_away(self):
        """People can still `say` things meanwhile, which Basecamp has when it is back."""
        await self.server.stop()

    async def come_back(self):
        await self.server.start()

    def _recording(self, number):
        return self.account.recordings[int(number)]

    def _written(self, said):
        return next(e.recording for e in self.account.events if str(e.id) == said.message_id)

    def _said(self, event):
        root = event.recording.parent or event.recording
        thread = f"campfire:{root.id}" if event.recording.is_line else str(root.id)
        return Said(self.channel, thread, str(event.id))

    def _as_read(self, recording):
        blob = recording.upload or next(iter(self.account.blobs_in(recording)), None)
        page = BeautifulSoup(recording.content, "html.parser")
        return BotPost(
            thread=None if recording.is_line else str(recording.parent.id),
            message_id=str(recording.id),
            text=page.get_text().strip(),
            pings=tuple(map(str, sorted(recording.mentioned))),
            file=blob and blob.content,
        )


@asynccontextmanager
async def basecamp_world(*, sign_in="agent", clock=None, lag=0.1, poll=0.1):
    """`sign_in` is "agent", "refresh_token" or "token". The real lag and poll are both 30 s."""
    server = StandIn(clock or Clock(), lag)
    await server.start()
    try:
        yield BasecampWorld(server, sign_in, poll)
    finally:
        await server.stop()


def trust_no_authority(monkeypatch, empty_folder):
    """Each httpx client would spend 60 ms loading certificates that loopback never needs."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(empty_folder))
