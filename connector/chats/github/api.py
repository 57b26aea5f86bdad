"""GitHub's API, within both of its kinds of rate limit."""

import asyncio
import re
from collections.abc import Mapping
from typing import Any

import httpx

from connector.chats.forge.api import Api, Declined, Missing, Page
from connector.chats.forge.payloads import Payload, User, parse
from connector.chats.forge.reader import STOPS_EVERYTHING
from connector.chats.forge.settings import NUMBER
from connector.chats.github.settings import GitHubSettings
from connector.ports import ChatError, Clock, Throttled, Unavailable, http

SETTLING = 10.0  # seconds until a write is sure to show in the lists

_BETWEEN_WRITES = 1.0
_FIRST_PAUSE = 60.0  # when a limit does not say how long it lasts. It doubles each time
_LONGEST_PAUSE = 3600.0
_UNUSED_FOR = 600.0  # seconds after which a kept answer is dropped, at the least


class _GraphAnswer(Payload):
    data: dict[str, Any] | None = None
    errors: list[dict[str, Any]] | None = None


class GitHubApi(Api):
    name = "GitHub"
    page_size: Mapping[str, int] = {"per_page": 100}
    diff_comments = "pulls/comments"
    headers: Mapping[str, str] = {
        "Accept": "application/vnd.github+json",
        "X-GitHub-Api-Version": "2022-11-28",
    }

    def __init__(self, settings: GitHubSettings, clock: Clock) -> None:
        super().__init__(settings, clock)
        self._graphql_url = settings.graphql_url
        self._writing = asyncio.Lock()
        self._next_write = 0.0
        self._limited_until = 0.0  # a timestamp, since a limit also runs out while we sleep
        self._pause = _FIRST_PAUSE
        # Answers with their `ETag`, by query. Those in `_older` go at the next turnover.
        self._kept: dict[str, tuple[str, Page]] = {}
        self._older: dict[str, tuple[str, Page]] = {}
        self._turnover = 0.0

    async def user(self, user_id: str) -> User | None:
        if not re.fullmatch(NUMBER, user_id):
            return None
        try:
            return parse(User, await self.get(f"user/{user_id}"))
        except Missing:
            return None

    async def page(self, path: str, query: Mapping[str, Any]) -> Page:
        """Ask only whether an earlier answer still holds, which costs the hourly limit nothing."""
        if (now := self.clock.monotonic()) >= self._turnover:
            self._kept, self._older = {}, self._kept
            self._turnover = now + max(_UNUSED_FOR, 2 * self.settings.poll.total_seconds())
        key = str(httpx.URL(path, params=query))
        etag, page = self._kept.get(key) or self._older.get(key) or ("", None)
        headers = {"If-None-Match": etag} if etag else {}
        response = await self.request("GET", path, params=query, headers=headers)
        if page is None or response.status_code != httpx.codes.NOT_MODIFIED:
            etag, page = response.headers.get("ETag", ""), self._page_of(response)
        # A full page stays the same when a row is added behind it.
        is_full = isinstance(page.content, list) and len(page.content) >= self.page_size["per_page"]
        if not is_full and not page.has_next:
            self._kept[key] = (etag, page)
        return page

    async def write(self, method: str, path: str, **content: Any) -> Any:
        async with self._writing:
            if (wait := self._next_write - self.clock.monotonic()) > 0:
                await self.clock.sleep(wait)
            try:
                written = await super().write(method, path, **content)
            except STOPS_EVERYTHING:
                raise
            except Unavailable as error:  # it may have been stored, and not be listed yet
                raise Unavailable(str(error), max(error.retry_after or 0, SETTLING)) from None
            finally:
                self._next_write = self.clock.monotonic() + _BETWEEN_WRITES
        self._pause = _FIRST_PAUSE
        return written

    async def graphql(self, query: str, **variables: Any) -> dict[str, Any]:
        form = {"query": query, "variables": variables}
        response = await self.request("POST", self._graphql_url, json=form)
        answer = parse(_GraphAnswer, self._page_of(response).content)
        kinds = {str(error.get("type")) for error in answer.errors or ()} - {"NOT_FOUND"}
        if kinds & {"RATE_LIMITED", "RATE_LIMIT"}:  # which comes with the status 200
            raise self._limited(response)
        if kinds or answer.data is None:
            raise Unavailable(f"GitHub's GraphQL API failed ({', '.join(sorted(kinds))[:100]})")
        return answer.data

    def _before_call(self) -> None:
        """To carry on while limited can get the bot banned."""
        if (left := self._limited_until - self.clock.now().timestamp()) > 0:
            raise Throttled("GitHub's rate limit is used up", left)

    def _error_for(self, response: httpx.Response) -> ChatError:
        headers, status = response.headers, response.status_code
        says_so = "rate limit" in self._reason(response) or "Retry-After" in headers
        if status == 429 or (status == 403 and (says_so or _is_used_up(response))):
            return self._limited(response)
        if status == 422 and "submitted too quickly" in self._reason(response):
            return self._limited(response)
        error = super()._error_for(response)
        if status == 403 and (needed := headers.get("X-Accepted-GitHub-Permissions")):
            return Declined(f"{error}. The token needs {needed[:100]}", status)
        return error

    def _limited(self, response: httpx.Response) -> Throttled:
        now, reset = self.clock.now(), response.headers.get("X-RateLimit-Reset", "")
        seconds = http.retry_after(response.headers)
        if seconds is None and _is_used_up(response) and reset.isdecimal():
            seconds = float(reset) + 1 - (self.server_time or now).timestamp()
        if seconds is None:
            seconds, self._pause = self._pause, min(self._pause * 2, _LONGEST_PAUSE)
        seconds = min(max(seconds, 1), _LONGEST_PAUSE)
        self._limited_until = now.timestamp() + seconds
        return Throttled("GitHub's rate limit is used up", seconds)


def _is_used_up(response: httpx.Response) -> bool:
    return bool(response.headers.get("X-RateLimit-Remaining") == "0")
