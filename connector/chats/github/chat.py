"""The chat port, for GitHub."""

import re
from collections.abc import AsyncIterator

from connector.chats.forge.api import Page
from connector.chats.forge.chat import ForgeChat
from connector.chats.forge.payloads import Repo
from connector.chats.forge.pulls import Pulls
from connector.chats.github.api import GitHubApi
from connector.chats.github.poster import GitHubPoster
from connector.chats.github.reader import GitHubReader
from connector.chats.github.settings import GitHubSettings
from connector.ports import Clock, Finding, Person


class GitHubPulls(Pulls):
    def _candidates(self, repo: Repo, branch: str, state: str) -> AsyncIterator[Page]:
        owner = repo.full_name.partition("/")[0]
        return self.api.pages(f"{repo.path}/pulls", state=state, head=f"{owner}:{branch}")


class GitHubChat(ForgeChat):
    def __init__(self, settings: GitHubSettings, clock: Clock) -> None:
        api = GitHubApi(settings, clock)
        super().__init__(api, GitHubPoster(api, self._open_reader), GitHubPulls(api))

    async def search_people(self, name: str) -> list[Person]:
        """Only a whole login is found: among all of GitHub, a near miss is a stranger."""
        login = name.removeprefix("@")
        user = await self._api.user_named(login) if re.fullmatch(r"[\w-]+", login) else None
        return [user.person] if user else []

    def _open_reader(self, repo: Repo) -> GitHubReader:
        return GitHubReader(self._api, repo)

    async def _check_token(self) -> list[Finding]:
        scopes = (await self._api.request("GET", "user")).headers.get("X-OAuth-Scopes")
        if scopes is None:
            fix = "see that it may write Issues and Pull requests, and Contents for `push` and `pr`"
            return [Finding("scopes", True, "GitHub does not list a fine-grained token's", fix)]
        if not {"repo", "public_repo"} & {scope.strip() for scope in scopes.split(",")}:
            return [Finding("scopes", False, "the token lacks the scope repo", "add it")]
        return [Finding("scopes", True, scopes)]
