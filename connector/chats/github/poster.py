"""On GitHub, a comment on a diff is answered in its own thread."""

from collections.abc import Callable
from contextlib import suppress

from connector.chats.forge.api import Api
from connector.chats.forge.payloads import Comment, Repo, parse, parse_each
from connector.chats.forge.poster import Poster
from connector.chats.forge.reader import Reader
from connector.chats.forge.writing import Kind
from connector.chats.github.api import SETTLING
from connector.ports import Post, Refused, Sent


class GitHubPoster(Poster):
    own_issues = "creator"

    def __init__(self, api: Api, open_reader: Callable[[Repo], Reader]) -> None:
        super().__init__(api, open_reader)
        self._opened_at = api.clock.now()
        self._settled = api.clock.monotonic() + SETTLING

    async def send(self, repo: Repo, post: Post) -> Sent:
        if root := post.to.ref.get("root"):
            path = f"{repo.path}/pulls/{post.to.thread}/comments/{root}/replies"
            with suppress(Refused):  # its thread may have been deleted
                made = await self.api.write("POST", path, json={"body": await self.body(post)})
                return _as_reply(parse(Comment, made))
        return await super().send(repo, post)

    async def find(self, repo: Repo, post: Post) -> Sent | None:
        # The last run may have sent it just before it died, and the lists lag.
        wait = self._settled - self.api.clock.monotonic()
        if wait > 0 and post.created_at < self._opened_at:
            await self.api.clock.sleep(wait)
        if post.to.ref.get("root"):
            path = f"{repo.path}/pulls/{post.to.thread}/comments"
            rows = parse_each(Comment, await self.api.rows(path, since=self.earliest(post)))
            if copy := await self.copy_among(rows, post):
                return _as_reply(copy)
        return await super().find(repo, post)


def _as_reply(comment: Comment) -> Sent:
    return Sent(f"{Kind.DIFF_COMMENT}:{comment.id}", comment.created_at)
