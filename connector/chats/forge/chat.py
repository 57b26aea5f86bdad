"""The chat port and the forge port, as far as both forges have them in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Literal

from connector.chats.forge import history, outgoing
from connector.chats.forge.api import Api, Missing
from connector.chats.forge.checks import check_repository
from connector.chats.forge.listener import Listener
from connector.chats.forge.payloads import Repo
from connector.chats.forge.poster import Poster
from connector.chats.forge.pulls import Pulls
from connector.chats.forge.reader import Reader
from connector.chats.forge.repositories import Repositories, name_in_remote
from connector.ports import (
    Address,
    Feed,
    Finding,
    GitLogin,
    Message,
    Person,
    Post,
    PullRequest,
    Refused,
    Repository,
    Sent,
    Signal,
    Unavailable,
)


class ForgeChat(ABC):
    follow_ups = False  # an issue is open to many
    mails_posts: Literal[True] = True

    def __init__(self, api: Api, poster: Poster, pulls: Pulls) -> None:
        self.edit_interval = api.settings.edit_interval.total_seconds()
        self.allows_forks = api.settings.forks
        self._api = api
        self._poster = poster
        self._pulls = pulls
        self._repositories = Repositories(api)
        self._started_at: datetime | None = None  # by the server's clock

    @abstractmethod
    def _open_reader(self, repo: Repo) -> Reader: ...

    @abstractmethod
    async def _check_token(self) -> list[Finding]: ...

    @abstractmethod
    async def search_people(self, name: str) -> list[Person]: ...

    async def listen(self, feed: Feed) -> None:
        api = self._api
        await api.reconnect()
        await api.me()
        api.on_response = feed.heartbeat
        self._started_at = self._started_at or api.server_time or api.clock.now()
        await Listener(api, self._repositories, self._open_reader, feed, self._started_at).run()

    async def history(self, before: Address, limit: int) -> list[Message]:
        if before.thread is None or limit < 1:
            return []
        repo = await self._repositories.get(before.channel)
        return await history.read(self._open_reader(repo), self._pulls, before, limit)

    def split(self, markdown: str) -> list[str]:
        return outgoing.split(markdown)

    async def send(self, post: Post) -> Sent:
        return await self._poster.send(await self._repositories.get(post.to.channel), post)

    async def find(self, post: Post) -> Sent | None:
        try:
            repo = await self._repositories.get(post.to.channel)
            with suppress(Missing):  # its issue is gone, and any copy with it
                return await self._poster.find(repo, post)
        except Refused as error:  # that we may not look does not mean that it is not there
            raise Unavailable(str(error)) from None
        return None

    async def edit(self, post: Post, message_id: str) -> None:
        await self._poster.edit(await self._repositories.get(post.to.channel), post, message_id)

    async def react(self, to: Address, signal: Signal) -> None:
        """Of a forge's few reactions none means waiting, so every signal is 👀."""
        await self._poster.react(await self._repositories.get(to.channel), to)

    async def list_channels(self) -> Mapping[str, str]:
        found = {}
        for name in self._api.settings.repositories:
            with suppress(Refused):
                repo = await self._repositories.get(name)
                found[repo.channel] = repo.full_name
        return found

    async def resolve_channels(self, names: Sequence[str]) -> Mapping[str, Sequence[str]]:
        found = {}
        for name in names:
            with suppress(Refused):
                found[name] = [(await self._repositories.get(name)).channel]
        return found

    async def whoami(self) -> Person:
        return (await self._api.me()).person

    async def server_time(self) -> datetime | None:
        await self._api.get("user")
        return self._api.server_time

    async def person(self, person_id: str) -> Person | None:
        user = await self._api.user(person_id)
        return user.person if user else None

    async def check(self) -> list[Finding]:
        findings = await self._check_token()
        if all(finding.ok for finding in findings):
            for name in self._api.settings.repositories:
                findings += await check_repository(self._api, self._repositories, name)
        return findings

    async def repository_at(self, remote: str) -> Repository | None:
        web_url = self._api.settings.web_url
        name = name_in_remote(remote, web_url)
        if name is None or (repo := await self._repositories.configured(name)) is None:
            return None
        return Repository(
            channel=repo.channel,
            name=repo.full_name,
            git_url=f"{web_url}/{repo.full_name}.git",
            default_branch=repo.default_branch,
            public=not repo.private,
        )

    async def git_login(self, repository: Repository) -> GitLogin:
        return GitLogin("x-access-token", self._api.settings.token.get_secret_value())

    async def pull_request_of(self, channel: str, thread: str) -> PullRequest | None:
        return await self._pulls.of_thread(await self._repositories.get(channel), thread)

    async def find_pull_request(self, repository: Repository, branch: str) -> PullRequest | None:
        return await self._pulls.find(await self._repositories.get(repository.channel), branch)

    async def open_pull_request(
        self, repository: Repository, *, branch: str, base: str, title: str, description: str
    ) -> PullRequest:
        repo = await self._repositories.get(repository.channel)
        return await self._pulls.open(repo, branch, base, title, description)

    async def aclose(self) -> None:
        await self._api.aclose()
