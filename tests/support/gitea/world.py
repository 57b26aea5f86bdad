"""People at work in a new private repository: Ana owns it, and Ben and the bot may write."""

import asyncio
import base64
import itertools
import secrets
import time
from contextlib import AsyncExitStack, asynccontextmanager

import httpx

from connector.testing import Said
from tests.support.forges import as_seen
from tests.support.gitea.server import ON_LOOPBACK, PASSWORD, running_gitea


def _path_of(message_id):
    kind, _, id = message_id.partition(":")
    return f"issues/{id}" if kind == "issue" else f"issues/comments/{id}"


class GiteaWorld:
    name = "gitea"

    def __init__(self, instance, http, server=None):
        self.instance = instance
        self.server = server  # the process, if this world has its own
        self.accounts = dict(instance.accounts)
        self.people = {name: self.accounts[name].id for name in ("ana", "ben")}
        self.repository = self.channel = self.clone_url = ""
        self.settings = {"url": instance.url, "token": self.accounts["bot"].token, "poll": 0.1}
        self._http = http

    async def call(self, by, method, path, body=None, **how):
        """Call the API as a person. A path without a leading slash is inside the repository."""
        path = path if path.startswith("/") else f"/repos/{self.repository}/{path}".rstrip("/")
        headers = {"Authorization": f"Bearer {self.accounts[by].token}"}
        response = await self._http.request(
            method, f"/api/v1{path}", json=body, headers=headers, **how
        )
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    async def add_repository(self, **options):
        form = {"name": f"shop-{secrets.token_hex(4)}", "private": True, "default_branch": "main"}
        made = await self.call("ana", "POST", "/user/repos", form | options)
        for login in ("ben", "bot"):
            path = f"/repos/{made['full_name']}/collaborators/{login}"
            await self.call("ana", "PUT", path, {"permission": "write"})
        return made

    async def say(self, text, *, by="ana", thread=None, mention=True, file=None, **fields):
        """Open an issue, or comment on the issue or pull request whose number is `thread`."""
        body = "@bot " * mention + text
        if file:
            return await self._say_with_file(body, by, thread, file)
        if thread:
            made = await self.call(by, "POST", f"issues/{thread}/comments", {"body": body})
            return Said(self.channel, thread, f"comment:{made['id']}")
        form = {"title": text[:50].partition("\n")[0] or "A task", "body": body} | fields
        made = await self.call(by, "POST", "issues", form)
        return Said(self.channel, str(made["number"]), f"issue:{made['number']}")

    async def say_to(self, name, text, *, thread):
        return await self.say(f"@{name} {text}", thread=thread, mention=False)

    async def say_under(self, post, text):
        return await self.say(text, thread=post.message_id.removeprefix("issue:"))

    async def react(self, post, emoji):
        path = f"{_path_of(post.message_id)}/reactions"
        await self.call("ana", "POST", path, {"content": {"👍": "+1", "👎": "-1"}[emoji]})

    async def edit(self, said, text, *, by="ana"):
        await self.next_second()  # or nothing would show that it was edited
        await self.call(by, "PATCH", _path_of(said.message_id), {"body": f"@bot {text}"})

    async def assign(self, thread, *, by="ana"):
        await self.call(by, "PATCH", f"issues/{thread}", {"assignees": ["bot"]})

    async def close(self, thread):
        await self.call("ana", "PATCH", f"issues/{thread}", {"state": "closed"})

    async def commit(self, path, content, *, by="ana", **branches):
        """Add a file. `branches` may be `branch` and `new_branch`. Returns the commit's id."""
        form = {"content": base64.b64encode(content.encode()).decode()} | branches
        return (await self.call(by, "POST", f"contents/{path}", form))["commit"]["sha"]

    async def push(self, branch, *, by="ana"):
        """Make a branch that adds `cart.py`."""
        if (await self.call("ana", "GET", ""))["empty"]:
            await self.commit("README.md", "A shop\n")
        await self.commit("cart.py", "total = 1\n", by=by, branch="main", new_branch=branch)

    async def open_pull(self, body="", *, by="ana", branch="feature"):
        """Open a pull request that adds `cart.py`. Returns its number, as a thread."""
        await self.push(branch, by=by)
        form = {"base": "main", "head": branch, "title": "Add a cart", "body": body}
        return str((await self.call(by, "POST", "pulls", form))["number"])

    async def review(self, thread, summary="", *notes, by="ana", path="cart.py", pending=False):
        """Review a pull request, with each of `notes` on the file's first line. Returns its id."""
        comments = [{"path": path, "new_position": 1, "body": note} for note in notes]
        form = {"body": summary, "comments": comments, "event": "PENDING" if pending else "COMMENT"}
        return (await self.call(by, "POST", f"pulls/{thread}/reviews", form))["id"]

    async def submit(self, thread, review, summary="", *, by="ana"):
        form = {"body": summary, "event": "COMMENT"}
        await self.call(by, "POST", f"pulls/{thread}/reviews/{review}", form)

    async def reply_in_review(self, thread, review, body, *, by="ana", path="cart.py"):
        head = (await self.call(by, "GET", f"pulls/{thread}"))["head"]["sha"]
        form = {"origin": "timeline", "content": body, "path": path, "side": "proposed", "line": 1}
        form |= {"reply": review, "single_review": "true", "latest_commit_id": head}
        async with self.browser(by) as submit:
            await submit(f"pulls/{thread}/files/reviews/comments", form)

    @asynccontextmanager
    async def browser(self, by):
        """Sign in to the website, for what the API cannot do. Yields a way to submit forms."""
        async with httpx.AsyncClient(base_url=self.instance.url, **ON_LOOPBACK) as web:
            await web.post("/user/login", data={"user_name": by, "password": PASSWORD})
            await web.get("/user/settings/appearance")  # which sets the cookie against forgery

            async def submit(path, form=None, **how):
                data = {"_csrf": web.cookies.get("_csrf", "")} | (form or {})
                response = await web.post(f"/{self.repository}/{path}", data=data, **how)
                assert response.status_code < 400, response.text[:500]
                return response

            yield submit

    async def _say_with_file(self, body, by, thread, file):
        """Only the website attaches a file as the words are posted."""
        async with self.browser(by) as submit:
            uploaded = await submit("issues/attachments", files={"file": file})
            form = {"title": body[5:], "content": body, "files": uploaded.json()["uuid"]}
            await submit(f"issues/{thread}/comments" if thread else "issues/new", form)
        if thread:
            *_, made = await self.call(by, "GET", f"issues/{thread}/comments")
            return Said(self.channel, thread, f"comment:{made['id']}")
        made, *_ = await self.call(by, "GET", "issues")
        return Said(self.channel, str(made["number"]), f"issue:{made['number']}")

    async def render(self, form):
        headers = {"Authorization": f"Bearer {self.accounts['ana'].token}"}
        path = f"/api/v1/repos/{self.repository}/markup"
        return (await self._http.post(path, json=form, headers=headers)).raise_for_status().text

    async def posts(self):
        issues = await self._pages("issues", type="issues", state="all", created_by="bot")
        found = [(None, f"issue:{each['number']}", each) for each in reversed(issues)]
        for each in await self.call("ana", "GET", "issues/comments"):
            thread = (each["issue_url"] or each["pull_request_url"]).rpartition("/")[2]
            found.append((thread, f"comment:{each['id']}", each))
        return [
            as_seen(thread, id, each["body"], self.people, await self._file_of(each))
            for thread, id, each in found
            if each["user"]["login"] == "bot"
        ]

    async def latest_posts(self):
        """The comments of the last seconds, without their files."""
        since = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 10))
        comments = await self.call("ana", "GET", "issues/comments", params={"since": since})
        return [
            as_seen(each["issue_url"].rpartition("/")[2], f"comment:{each['id']}", each["body"], {})
            for each in comments
            if each["user"]["login"] == "bot"
        ]

    async def _pages(self, path, **query):
        rows = []
        for page in itertools.count(1):
            if not (more := await self.call("ana", "GET", path, params=query | {"page": page})):
                break
            rows += more
        return rows

    async def _file_of(self, comment):
        if not comment["assets"]:
            return None
        (asset,) = comment["assets"]
        headers = {"Authorization": f"Bearer {self.accounts['ana'].token}"}
        return (await self._http.get(asset["browser_download_url"], headers=headers)).content

    async def reactions(self, said):
        path = _path_of(said.message_id)
        return [
            each["content"] for each in await self.call("ana", "GET", f"{path}/reactions") or ()
        ]

    async def delete(self, post):
        await self.call("ana", "DELETE", _path_of(post.message_id))

    async def rename(self, name):
        made = await self.call("ana", "PATCH", "", {"name": f"{name}-{secrets.token_hex(4)}"})
        self.repository = made["full_name"]

    async def make_public(self):
        await self.call("ana", "PATCH", "", {"private": False})

    async def archive(self):
        await self.call("ana", "PATCH", "", {"archived": True})

    async def list_another(self):
        """Put a further repository first in the settings."""
        self._other = await self.add_repository()
        self.settings["repositories"].insert(0, self._other["full_name"])

    async def add_broken_channel(self):
        await self.call("ana", "DELETE", f"/repos/{self._other['full_name']}")
        return str(self._other["id"])

    async def next_second(self):
        """Gitea's times are in whole seconds, by a clock that a test cannot move."""
        await asyncio.sleep(1.01 - time.time() % 1)

    async def go_away(self):
        self.server.kill()

    async def come_back(self):
        await asyncio.to_thread(self.server.start)

    async def remove_bot(self):
        await self.call("ana", "DELETE", "collaborators/bot")


@asynccontextmanager
async def gitea_world(instance=None, server=None):
    """On the shared `instance`, on a `server` that may be killed, or else on a new one of those."""
    async with AsyncExitStack() as stack:
        if not (instance or server):
            server = await asyncio.to_thread(stack.enter_context, running_gitea())
        instance = instance or server.instance
        # No connection is kept, so that the world outlasts a restart of its server.
        limits = httpx.Limits(max_keepalive_connections=0)
        http = httpx.AsyncClient(base_url=instance.url, limits=limits, **ON_LOOPBACK)
        world = GiteaWorld(instance, await stack.enter_async_context(http), server)
        made = await world.add_repository()
        world.repository, world.channel = made["full_name"], str(made["id"])
        world.clone_url = made["clone_url"]
        world.settings["repositories"] = [world.repository]
        yield world
