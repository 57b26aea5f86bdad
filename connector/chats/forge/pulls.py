"""Finding, reading and opening pull requests."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator

from connector.chats.forge import outgoing
from connector.chats.forge.api import Api, Declined, Missing, Page
from connector.chats.forge.payloads import Issue, Pull, Repo, parse
from connector.ports import PullRequest

_LONGEST_TITLE = 250


class Pulls(ABC):
    def __init__(self, api: Api) -> None:
        self.api = api

    async def of_thread(self, repo: Repo, thread: str) -> PullRequest | None:
        if not thread.isdecimal():  # a scheduled prompt's
            return None
        # Asking for the pull request at once would not tell an issue from a missing permission.
        issue = parse(Issue, await self.api.get(f"{repo.path}/issues/{thread}"))
        return await self.of_issue(repo, issue)

    async def of_issue(self, repo: Repo, issue: Issue) -> PullRequest | None:
        if not issue.pull_request:
            return None
        return self._described(repo, await self.api.get(f"{repo.path}/pulls/{issue.number}"))

    async def find(self, repo: Repo, branch: str) -> PullRequest | None:
        for state in ("open", "closed"):
            async for page in self._candidates(repo, branch, state):
                for pull in (self._described(repo, row) for row in page.rows):
                    if pull.head_branch == branch and not pull.from_fork:
                        return pull
        return None

    async def open(
        self, repo: Repo, branch: str, base: str, title: str, description: str
    ) -> PullRequest:
        form = {
            "head": branch,
            "base": base,
            "title": outgoing.defuse_all(" ".join(title.split()))[:_LONGEST_TITLE],
            "body": outgoing.defuse_description(outgoing.split(description)[0]),
        }
        try:
            made = await self.api.write("POST", f"{repo.path}/pulls", json=form)
        except Missing as error:
            why = f"{repo.full_name} lacks that branch or its base, or takes no pull requests"
            raise Missing(why, error.status) from None
        except Declined as error:
            if error.status in (409, 422) and (earlier := await self.find(repo, branch)):
                return earlier
            raise
        return self._described(repo, made)

    @abstractmethod
    def _candidates(self, repo: Repo, branch: str, state: str) -> AsyncIterator[Page]:
        """List pull requests in that state, among them all from that branch, newest first."""

    def _head_branch(self, pull: Pull) -> str:
        return pull.head.ref

    def _described(self, repo: Repo, raw: object) -> PullRequest:
        pull = parse(Pull, raw)
        return PullRequest(
            number=pull.number,
            url=pull.html_url,
            open=pull.state == "open",
            base_branch=pull.base.ref,
            head_branch=self._head_branch(pull),
            head_ref=f"refs/pull/{pull.number}/head",
            from_fork=pull.head.repo is None or pull.head.repo.id != repo.id,
        )
