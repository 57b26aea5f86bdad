"""Our posts. Neither forge has idempotency keys, so each starts with a hidden marker."""

import asyncio
import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import timedelta
from typing import TypeVar

from connector.chats.forge import outgoing
from connector.chats.forge.api import Api, timestamp
from connector.chats.forge.payloads import Comment, Issue, Repo, parse, parse_each
from connector.chats.forge.reader import Reader
from connector.chats.forge.writing import Kind
from connector.ports import Address, Post, Refused, Sent

C = TypeVar("C", bound=Comment)

_MARGIN = timedelta(minutes=5)


class Poster:
    """Posts in an issue's or a pull request's conversation.

    A scheduled prompt has no thread. Its first post opens an issue, and the others go under that.
    """

    own_issues: str  # the parameter that lists the issues which one person opened

    def __init__(self, api: Api, open_reader: Callable[[Repo], Reader]) -> None:
        self.api = api
        self._open_reader = open_reader

    async def send(self, repo: Repo, post: Post) -> Sent:
        body = await self.body(post)
        if number := await self._thread_of(repo, post.to):
            return self.as_sent(post, number, await self.comment(repo, number, body))
        title = f"Scheduled prompt: {post.to.sender.removeprefix('schedule:')}"
        form = {"title": outgoing.defuse_all(title), "body": _occasion(post.to) + body}
        issue = parse(Issue, await self.api.write("POST", f"{repo.path}/issues", json=form))
        return _as_opening(issue)

    async def find(self, repo: Repo, post: Post) -> Sent | None:
        if post.to.thread is None:
            issue = await self._issue_for(repo, post.to)
            if issue and issue.body.startswith(_occasion(post.to) + outgoing.marker(post.key)):
                return _as_opening(issue)
        if number := await self._thread_of(repo, post.to):
            copy = await self.find_comment(repo, number, post)
            return self.as_sent(post, number, copy) if copy else None
        return None

    async def edit(self, repo: Repo, post: Post, message_id: str) -> None:
        body = await self.body(post, pings=False)
        if message_id.startswith(f"{Kind.OPENING}:"):
            body = _occasion(post.to) + body
        await self.api.write("PATCH", self.api.path_of(repo, message_id), json={"body": body})

    async def react(self, repo: Repo, to: Address) -> None:
        """A review or an assignment takes no reaction, so its issue gets it."""
        takes_none = to.message_id.startswith((f"{Kind.REVIEW}:", f"{Kind.ASSIGNMENT}:"))
        path = self.api.path_of(
            repo, f"{Kind.OPENING}:{to.thread}" if takes_none else to.message_id
        )
        await self.api.write("POST", f"{path}/reactions", json={"content": "eyes"})

    async def body(self, post: Post, *, pings: bool = True) -> str:
        names = []
        for person in dict.fromkeys([post.to.sender] * post.notify + [*post.mentions]):
            with suppress(Refused):
                if user := await self.api.user(person):
                    names.append(f"@{'' if pings else outgoing.JOINER}{user.login}")
        opening = " ".join([*names, *filter(None, [self.context_of(post.to)])])
        text = await asyncio.to_thread(outgoing.defuse, post.text)
        return outgoing.marker(post.key) + "\n" + "\n\n".join(filter(None, [opening, text]))

    def context_of(self, to: Address) -> str:
        """Words to put before a post, where its place does not show what it answers."""
        return ""

    async def comment(self, repo: Repo, number: int, body: str) -> Comment:
        path = f"{repo.path}/issues/{number}/comments"
        return parse(Comment, await self.api.write("POST", path, json={"body": body}))

    async def find_comment(self, repo: Repo, number: int, post: Post) -> Comment | None:
        rows = await self._open_reader(repo).comments(number, since=self.earliest(post))
        return await self.copy_among(rows, post)

    async def copy_among(self, rows: Iterable[C], post: Post) -> C | None:
        me, marker = await self.api.me(), outgoing.marker(post.key).rstrip()
        # Anyone can copy our marker, so the author counts too.
        return next((r for r in rows if r.user.id == me.id and r.body.startswith(marker)), None)

    def earliest(self, post: Post) -> str:
        """The server's time before which there is no copy of the post."""
        now = self.api.clock.now()
        return timestamp(post.earliest(now, self.api.server_time or now) - _MARGIN)

    def as_sent(self, post: Post, number: int, comment: Comment) -> Sent:
        thread = str(number) if post.to.thread is None else None
        return Sent(f"{Kind.COMMENT}:{comment.id}", comment.created_at, thread)

    async def _thread_of(self, repo: Repo, to: Address) -> int | None:
        if to.thread:
            return int(to.thread)
        issue = await self._issue_for(repo, to)
        return issue.number if issue else None

    async def _issue_for(self, repo: Repo, to: Address) -> Issue | None:
        """Look among our latest issues for the one of a scheduled prompt."""
        me = await self.api.me()
        query = {"state": "all", self.own_issues: me.login, "page": 1, **self.api.page_size}
        latest = parse_each(Issue, (await self.api.page(f"{repo.path}/issues", query)).rows)
        ours = (issue for issue in latest if issue.user.id == me.id)
        return next((issue for issue in ours if issue.body.startswith(_occasion(to))), None)


def _occasion(to: Address) -> str:
    """A marker for one firing of a scheduled prompt."""
    return outgoing.marker(hashlib.sha256(to.message_id.encode()).hexdigest()[:32])


def _as_opening(issue: Issue) -> Sent:
    return Sent(f"{Kind.OPENING}:{issue.number}", issue.created_at, str(issue.number))
