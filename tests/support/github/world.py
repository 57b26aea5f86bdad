"""People at work in a private repository on the stand-in, with the same verbs as on Gitea."""

import asyncio
from contextlib import asynccontextmanager
from datetime import timedelta

from connector.ports import Clock
from connector.testing import Said
from tests.support.forges import as_seen
from tests.support.github.server import TOKEN, GitHub


class Hurried(Clock):
    """The real time, without the pauses that an adapter makes for GitHub's sake."""

    async def sleep(self, seconds):
        await asyncio.sleep(min(seconds, 0.005))


class GitHubWorld:
    name = "github"

    def __init__(self, server):
        self.server, self.site = server, server.site
        self.repository = "acme/shop"
        self.repo = self.site.add_repository(self.repository)
        self.channel = str(self.repo.about["id"])
        self.clone_url = f"{self.site.url}/{self.repository}.git"
        self.people = {name: str(self.site.users[name]["id"]) for name in ("ana", "ben")}
        self.settings = {"base_url": f"{self.site.url}/api/v3", "token": TOKEN, "poll": 0.02}
        self.settings["repositories"] = [self.repository]

    def row(self, message_id):
        kind, _, id = message_id.partition(":")
        return self.repo.issue(id) if kind == "issue" else self.site.nodes[f"N_{id}"]

    async def say(self, text, *, by="ana", thread=None, mention=True, title=None):
        body = "@bot " * mention + text
        if thread:
            made = self.site.comment(self.repo, thread, by, body)
            return Said(self.channel, thread, f"comment:{made['id']}")
        number = self.site.open_issue(self.repo, by, title or text[:50], body)["number"]
        return Said(self.channel, str(number), f"issue:{number}")

    async def say_to(self, name, text, *, thread):
        return await self.say(f"@{name} {text}", thread=thread, mention=False)

    async def say_under(self, post, text):
        return await self.say(text, thread=post.message_id.removeprefix("issue:"))

    async def say_as_bot(self, text):
        bot = self.site.add_user("ci[bot]", "Bot")
        return await self.say(text, by="ci[bot]"), str(bot["id"])

    async def say_nonsense(self):
        said = await self.say("What time is it?", thread="1")
        self.row(said.message_id)["created_at"] = "teatime"

    async def edit(self, said, text, *, by="ana"):
        self.site.edit(self.row(said.message_id), by, f"@bot {text}")

    async def react(self, post, emoji):
        self.site.react(self.row(post.message_id), "ana", {"👍": "+1", "👎": "-1"}[emoji])

    async def assign(self, thread, *, by="ana"):
        self.site.assign(self.repo, thread, by)

    async def open_pull(self, body="", *, by="ana", branch="feature"):
        return str(self.site.open_pull(self.repo, by, "Add a cart", body, branch)["number"])

    async def push(self, branch):
        """The stand-in has no git, and takes any branch to be there."""

    async def close(self, thread):
        self.repo.issue(thread)["state"] = "closed"

    async def review(self, thread, summary="", *notes, by="ana", pending=False):
        review = self.site.begin_review(self.repo, thread, by)
        for note in notes:
            self.site.comment_on_diff(self.repo, review, note)
        if not pending:
            self.site.submit(self.repo, review, summary)
        return review["id"]

    async def submit(self, thread, review, summary=""):
        self.site.submit(self.repo, self.row(f"review:{review}"), summary)

    async def reply_in_review(self, thread, review, body, *, by="ana"):
        root = next(c for c in self.repo.diff_comments if c["pull_request_review_id"] == review)
        self.site.reply(self.repo, root, by, body)

    async def next_second(self):
        self.site.ahead += timedelta(seconds=1)

    async def posts(self):
        repo = self.repo
        found = [(None, f"issue:{each['number']}", each) for each in repo.issues]
        for kind, rows in {"comment": repo.comments, "diff": repo.diff_comments}.items():
            found += [(str(each["_issue"]), f"{kind}:{each['id']}", each) for each in rows]
        return [
            as_seen(thread, id, each["body"], self.people)
            for thread, id, each in sorted(found, key=lambda post: post[2]["id"])
            if each["user"] is self.site.users["bot"] and "pull_request" not in each
        ]

    async def reactions(self, said):
        return [each["content"] for each in self.row(said.message_id)["_reactions"]]

    async def delete(self, post):
        row = self.site.nodes.pop(self.row(post.message_id)["node_id"])
        for rows in (self.repo.issues, self.repo.comments, self.repo.diff_comments):
            rows[:] = [each for each in rows if each is not row]

    async def rename(self, name):
        self.repo.earlier_names.append(self.repository)
        self.repository = self.repo.about["full_name"] = f"acme/{name}"

    async def make_public(self):
        self.repo.about["private"] = False

    async def archive(self):
        self.repo.about["archived"] = True

    async def list_another(self):
        """Put a further repository first in the settings."""
        self._other = self.site.add_repository("acme/other")
        self.settings["repositories"].insert(0, "acme/other")

    async def add_broken_channel(self):
        self._other.hidden = True
        return str(self._other.about["id"])

    async def remove_bot(self):
        self.repo.hidden = True

    async def go_away(self):
        await self.server.stop()

    async def come_back(self):
        await self.server.start()


@asynccontextmanager
async def github_world(clock=None):
    server = GitHub(clock or Clock())
    await server.start()
    try:
        yield GitHubWorld(server)
    finally:
        await server.stop()
