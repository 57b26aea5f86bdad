"""Reads the writings of one repository."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from connector.chats.forge.api import Api, Missing, Unreachable, timestamp
from connector.chats.forge.payloads import Comment, Issue, ListedComment, P, Repo, parse, parse_each
from connector.chats.forge.writing import Kind, Writing
from connector.ports import ChatError, Refused, SignInRefused, Throttled

STOPS_EVERYTHING = (SignInRefused, Throttled, Unreachable)  # any other error is one repository's
ONE_SECOND = timedelta(seconds=1)


class Reader(ABC):
    """It serves for one reading, and remembers what it could not read."""

    def __init__(self, api: Api, repo: Repo) -> None:
        self.api = api
        self.repo = repo
        self.skipped: list[tuple[str, str]] = []  # each with its id and the reason
        self.failure: ChatError | None = None  # what was read is incomplete

    async def changed(self, since: datetime) -> list[Writing]:
        """Read all that was made or changed since then. Older writings may come with it."""
        after = timestamp(since - ONE_SECOND)  # a forge may leave out the second that is named
        issues = self._parse(Issue, await self._rows("issues", state="all", since=after))
        found = [*map(Writing.opening, issues)]
        for row in self._parse(ListedComment, await self._list("issues/comments", since=after)):
            number = (row.issue_url or row.pull_request_url).rpartition("/")[2]
            if number.isascii() and number.isdecimal() and len(number) < 19:
                found.append(Writing.of(Kind.COMMENT, int(number), row))
            else:
                self.skipped.append((f"{Kind.COMMENT}:{row.id}", "it is on no issue"))
        pulls = {issue.number for issue in issues if issue.pull_request}
        pulls |= await self._with_new_diff_comments(after)
        me = await self.api.me()
        assigned = {
            issue.number: issue
            for issue in issues
            if self.api.settings.assignments and any(a.id == me.id for a in issue.assignees)
        }
        for each in sorted(pulls | assigned.keys()):
            try:
                found += await self._reviews(each) if each in pulls else ()
                found += await self._assignments(assigned[each]) if each in assigned else ()
            except STOPS_EVERYTHING:
                raise
            except Missing:
                pass  # it was deleted since it was listed
            except Refused as error:
                self.skipped.append((f"{Kind.OPENING}:{each}", str(error)))
            except ChatError as error:
                self.failure = error
        return found

    async def discussion(self, number: int) -> tuple[Issue, list[Writing]]:
        """Read an issue, and all that was written under it, oldest first."""
        issue = parse(Issue, await self.api.get(f"{self.repo.path}/issues/{number}"))
        found = [Writing.of(Kind.COMMENT, number, row) for row in await self.comments(number)]
        found += await self._reviews(number) if issue.pull_request else ()
        return issue, sorted(found, key=lambda writing: writing.order)

    async def comments(self, number: int, **query: str) -> list[Comment]:
        return self._parse(Comment, await self._list(f"issues/{number}/comments", **query))

    @abstractmethod
    async def with_editors(self, writings: Sequence[Writing]) -> list[Writing]:
        """Add who has edited each, and when. One of which that cannot be told yet is left out."""

    @abstractmethod
    async def _reviews(self, number: int) -> list[Writing]:
        """Read a pull request's submitted reviews, and their comments on the diff."""

    @abstractmethod
    async def _assignments(self, issue: Issue) -> list[Writing]:
        """Read each time that the issue was assigned to the bot."""

    async def _with_new_diff_comments(self, after: str) -> set[int]:
        """Find pull requests that the list of changed issues may lack."""
        return set()

    async def _list(self, path: str, **query: str) -> list[object]:
        """Read a list of comments, reviews or events."""
        return await self._rows(path, **query)

    async def _rows(self, path: str, **query: str) -> list[object]:
        return await self.api.rows(f"{self.repo.path}/{path}", **query)

    def _parse(self, model: type[P], rows: Iterable[object]) -> list[P]:
        def skip(row_id: str, why: str) -> None:
            self.skipped.append((f"{model.__name__} {row_id}", why))

        return parse_each(model, rows, skip)
