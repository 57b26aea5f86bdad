"""What Gitea keeps differently: reviews, assignments and edits."""

from collections.abc import Sequence
from dataclasses import replace

from connector.chats.forge.api import Api
from connector.chats.forge.payloads import Comment, DiffComment, Issue, Repo, Review, User
from connector.chats.forge.reader import Reader
from connector.chats.forge.writing import Kind, Writing
from connector.ports import UNKNOWN_EDITOR


class TimelineEntry(Comment):
    type: str
    review_id: int | None = None
    assignee: User | None = None
    removed_assignee: bool = False


class CountedReview(Review):
    comments_count: int = 0


class GiteaReader(Reader):
    def __init__(self, api: Api, repo: Repo, *, trust_edits: bool) -> None:
        super().__init__(api, repo)
        self._editors = () if trust_edits else (UNKNOWN_EDITOR,)

    async def with_editors(self, writings: Sequence[Writing]) -> list[Writing]:
        """Gitea names no editor. An opening text counts as edited only if we saw it change."""
        return [
            replace(each, edited_at=each.updated_at, editors=self._editors)
            if each.edited_at or (each.kind is not Kind.OPENING and each.updated_at > each.made_at)
            else each
            for each in writings
        ]

    async def _reviews(self, number: int) -> list[Writing]:
        reviews = self._parse(CountedReview, await self._list(f"pulls/{number}/reviews"))
        reviews = [each for each in reviews if each.state not in ("PENDING", "REQUEST_REVIEW")]
        # A review's own times move, or are its draft's. Only the timeline has its submission.
        timeline = await self._timeline(number) if reviews else []
        submissions = {entry.review_id: entry for entry in timeline if entry.type == "review"}
        found = []
        for review in reviews:
            entry = submissions.get(review.id)
            if entry and entry.body:
                found.append(
                    Writing.of(Kind.REVIEW, number, entry, number=review.id, review=review.id)
                )
            if review.comments_count:
                rows = await self._list(f"pulls/{number}/reviews/{review.id}/comments")
                submitted_at = entry.created_at if entry else None
                found += (
                    Writing.on_diff(number, row, submitted_at)
                    for row in self._parse(DiffComment, rows)
                )
        return found

    async def _assignments(self, issue: Issue) -> list[Writing]:
        me = await self.api.me()
        return [
            Writing.assignment(issue, entry.id, entry.user, entry.created_at)
            for entry in await self._timeline(issue.number)
            if entry.type == "assignees" and not entry.removed_assignee
            if entry.assignee and entry.assignee.id == me.id
        ]

    async def _timeline(self, number: int) -> list[TimelineEntry]:
        return self._parse(TimelineEntry, await self._list(f"issues/{number}/timeline"))

    async def _list(self, path: str, **query: str) -> list[object]:
        """These come whole if no page is named. With pages, an empty one may not be the last."""
        return (await self.api.page(f"{self.repo.path}/{path}", query)).rows
