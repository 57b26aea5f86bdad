"""Gitea's posts can carry a file, but cannot go into a thread on a diff."""

from dataclasses import replace
from urllib.parse import quote

from connector.chats.forge.api import Declined, Missing
from connector.chats.forge.payloads import Comment, Repo
from connector.chats.forge.poster import Poster
from connector.chats.forge.reader import STOPS_EVERYTHING
from connector.ports import Address, Post, Sent, Unavailable


class GiteaPoster(Poster):
    own_issues = "created_by"

    async def send(self, repo: Repo, post: Post) -> Sent:
        """A file takes two calls. If only the first worked last time, its comment is used again."""
        if post.file is None:
            return await super().send(repo, post)
        sent = await super().find(repo, post) or await super().send(repo, post)
        path = self.api.path_of(repo, sent.message_id)
        try:
            upload = {"attachment": (post.file.name, post.file.content)}
            await self.api.write("POST", f"{path}/assets", files=upload)
        except Declined:  # such as a type of file that the server does not take
            bare = replace(post, text=f"~~{post.text}~~")
            await self.edit(repo, bare, sent.message_id)
            raise
        return sent

    async def find(self, repo: Repo, post: Post) -> Sent | None:
        sent = await super().find(repo, post)
        if sent and post.file:
            path = self.api.path_of(repo, sent.message_id)
            return sent if (await self.api.page(f"{path}/assets", {})).rows else None
        return sent

    def context_of(self, to: Address) -> str:
        url = quote(to.ref.get("url", ""), safe=":/#%")
        return f"In reply to [a comment on the diff]({url}):" if url else ""

    async def comment(self, repo: Repo, number: int, body: str) -> Comment:
        try:
            return await super().comment(repo, number, body)
        except Unavailable as error:
            await self._refuse_if_deleted(repo, number, error)
            raise

    async def find_comment(self, repo: Repo, number: int, post: Post) -> Comment | None:
        try:
            return await super().find_comment(repo, number, post)
        except Unavailable as error:
            await self._refuse_if_deleted(repo, number, error)
            raise

    async def _refuse_if_deleted(self, repo: Repo, number: int, error: Unavailable) -> None:
        """Gitea answers 500 about a deleted issue's comments, which would be tried for ever."""
        try:
            if not isinstance(error, STOPS_EVERYTHING):
                await self.api.get(f"{repo.path}/issues/{number}")
        except Missing:
            raise Missing(f"issue {number} of {repo.full_name} has been deleted", 404) from None
        except Unavailable:
            return  # only the first error says whether the comment may have been stored
