import re
from collections.abc import Mapping
from typing import Any

import httpx

from connector.chats.forge.api import Api
from connector.chats.forge.payloads import Payload, User, parse, parse_each
from connector.chats.forge.settings import NUMBER
from connector.ports import ChatError, SignInRefused

_LACKS_SCOPE = re.compile(r"required scope\(s\)[^\[]*\[([\w: ]+)\]")


class _Search(Payload):
    data: list[Any] | None = None


class GiteaApi(Api):
    name = "Gitea"
    page_size: Mapping[str, int] = {"limit": 50}  # a server may allow fewer
    diff_comments = "issues/comments"

    async def user(self, user_id: str) -> User | None:
        found = await self.search_users(uid=user_id) if re.fullmatch(NUMBER, user_id) else []
        return next((user for user in found if str(user.id) == user_id), None)

    async def search_users(self, **query: str) -> list[User]:
        return parse_each(User, parse(_Search, await self.get("users/search", **query)).data or ())

    def _error_for(self, response: httpx.Response) -> ChatError:
        if response.status_code == 403 and (lacks := _LACKS_SCOPE.search(self._reason(response))):
            return SignInRefused(f"the Gitea token lacks the scope {lacks[1]}: make a new one")
        return super()._error_for(response)
