"""The chat port, for Gitea and Forgejo."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress

from connector.chats.forge.api import Page
from connector.chats.forge.chat import ForgeChat
from connector.chats.forge.payloads import Pull, Repo, User, parse_each
from connector.chats.forge.pulls import Pulls
from connector.chats.gitea.api import GiteaApi
from connector.chats.gitea.poster import GiteaPoster
from connector.chats.gitea.reader import GiteaReader
from connector.chats.gitea.settings import SCOPES, GiteaSettings
from connector.ports import Attachment, Clock, Finding, Person, Refused, SignInRefused, Unavailable
from connector.ports.http import check_size

# Gitea checks a call's scope before all else, so a call about a repository that cannot exist tells
# whether the token has it.
_NOWHERE = "repos/-/-"
_NEEDED = (("GET", _NOWHERE), ("POST", f"{_NOWHERE}/issues"))
_NEEDED_TO_PUSH = ("POST", f"{_NOWHERE}/pulls")


class GiteaPulls(Pulls):
    def _candidates(self, repo: Repo, branch: str, state: str) -> AsyncIterator[Page]:
        return self.api.pages(f"{repo.path}/pulls", state=state)  # it has no filter for the head

    def _head_branch(self, pull: Pull) -> str:
        return pull.head.label  # unlike `ref`, this outlasts the branch


class GiteaChat(ForgeChat):
    _api: GiteaApi

    def __init__(self, settings: GiteaSettings, clock: Clock) -> None:
        api = GiteaApi(settings, clock)
        super().__init__(api, GiteaPoster(api, self._open_reader), GiteaPulls(api))
        self._settings = settings

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        check_size(attachment.size, max_bytes)
        url = f"{self._settings.web_url}/attachments/{attachment.ref['uuid']}"
        content = bytearray()
        async with self._api.streaming("GET", url) as response:
            if response.status_code != 200:
                kind = Unavailable if response.is_server_error else Refused
                raise kind(f"Gitea answered {response.status_code} instead of the file")
            async for chunk in response.aiter_bytes():
                content += chunk
                check_size(len(content), max_bytes)
        if len(content) != attachment.size:
            raise Refused("something else came instead of the file")
        return bytes(content)

    async def search_people(self, name: str) -> list[Person]:
        return [user.person for user in await self._api.search_users(q=name.removeprefix("@"))]

    async def unseen_editors(self) -> Mapping[str, Sequence[Person]]:
        """Whoever may write to a repository can edit any opening text in it."""
        found, me = {}, await self._api.me()
        for name in self._settings.repositories:
            with suppress(Refused, SignInRefused):  # `check` reports those
                repo = await self._repositories.get(name)
                writers = parse_each(
                    User, (await self._api.page(f"{repo.path}/assignees", {})).rows
                )
                found[repo.full_name] = [user.person for user in writers if user.id != me.id]
        return found

    def _open_reader(self, repo: Repo) -> GiteaReader:
        return GiteaReader(self._api, repo, trust_edits=self._settings.trust_edits)

    async def _check_token(self) -> list[Finding]:
        fix = f"give it {', '.join(SCOPES)}"
        for call in (*_NEEDED, _NEEDED_TO_PUSH):
            try:
                with suppress(Refused):
                    await self._api.request(*call)
            except SignInRefused as error:
                if call in _NEEDED:
                    return [Finding("scopes", False, str(error), fix)]
                return [
                    Finding("scopes", True, "enough to answer, but not for `push` or `pr`", fix)
                ]
        return [Finding("scopes", True, "all granted")]
