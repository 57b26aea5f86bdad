"""Files, which travel outside the Web API. The token goes only to Slack's own file hosts."""

import asyncio
from contextlib import suppress
from datetime import datetime, timedelta

import aiohttp
from yarl import URL

from connector.chats.slack.api import Api, http_failure, reaching, required
from connector.chats.slack.payloads import Posted, Upload
from connector.chats.slack.settings import SlackSettings
from connector.ports import Attachment, Clock, File, Notes, Post, Refused, Sent, Unavailable, http

MAX_REDIRECTS = 3
SHARING = timedelta(seconds=30)  # Slack posts an upload some time after the call has returned
MAX_NOTED = 100  # uploads, which is more than can be under way at once
_TIMEOUT = aiohttp.ClientTimeout(total=600, sock_connect=30, sock_read=60)
_NO_ACCESS = "Slack sent a sign-in page instead of the file; the app may lack the scope files:read"


class Files:
    def __init__(self, api: Api, settings: SlackSettings, notes: Notes, clock: Clock) -> None:
        self._api = api
        self._settings = settings
        self._notes = notes
        self._clock = clock
        self._noting = asyncio.Lock()

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        url, size = attachment.ref["url"], attachment.size
        if not url:  # in a channel shared with another workspace, events carry only the id
            answer = await self._api.call("files.info", file=attachment.ref["id"])
            file = Upload.model_validate(required(answer, "file", dict))
            url, size = file.url_private_download or file.url_private, file.size
        http.check_size(size, max_bytes)
        content, kind = await self._fetch(on_slack(url, self._settings.base_url), max_bytes)
        # The sign-in page comes with status 200. A real HTML file has the size that was promised.
        if kind == "text/html" and len(content) != size:
            raise Refused(_NO_ACCESS)
        return content

    async def upload(self, file: File, post: Post) -> str:
        """Upload a file and return its id, since Slack does not say which message will carry it."""
        slot = await self._api.call(
            "files.getUploadURLExternal", filename=file.name, length=len(file.content)
        )
        file_id: str = required(slot, "file_id", str)
        url = on_slack(required(slot, "upload_url", str), self._settings.base_url)
        with reaching("an upload"):
            async with self._api.session.post(
                url,
                data=file.content,
                allow_redirects=False,
                proxy=self._api.proxy,
                timeout=_TIMEOUT,
            ) as response:
                _check_status("an upload", response)
        await self._note(post, file_id)
        await self._api.call(
            "files.completeUploadExternal",
            files=[{"id": file_id, "title": file.name}],
            channel_id=post.to.channel,
            thread_ts=post.to.thread,
        )
        return file_id

    async def find(self, file: File, post: Post, ours: list[Posted]) -> Sent | None:
        """Look for an upload among our messages. Raises `Unavailable` while it may yet appear."""
        noted = (await self._noted()).get(post.key, {})
        for posted in ours:
            for upload in posted.files:
                alike = (upload.name, upload.size) == (file.name, len(file.content))
                if upload.id == noted.get("id") or (alike and upload.id not in post.claimed):
                    return Sent(upload.id, posted.written_at)
        if noted and abs(self._clock.now() - datetime.fromisoformat(noted["at"])) < SHARING:
            raise Unavailable("Slack may still be posting the file")
        return None

    async def _noted(self) -> dict[str, dict[str, str]]:
        return await self._notes.get("uploads") or {}

    async def _note(self, post: Post, file_id: str) -> None:
        """Remember an upload through a crash, since it can carry no marker."""
        async with self._noting:
            latest = sorted((await self._noted()).items(), key=lambda item: item[1]["at"])
            note = {"id": file_id, "at": self._clock.now().isoformat()}
            await self._notes.put("uploads", dict(latest[-MAX_NOTED:]) | {post.key: note})

    async def _fetch(self, url: URL, max_bytes: int) -> tuple[bytes, str]:
        headers = {"Authorization": f"Bearer {self._settings.bot_token.get_secret_value()}"}
        for _ in range(1 + MAX_REDIRECTS):
            with reaching("a download"):
                async with self._api.session.get(
                    url,
                    headers=headers,
                    allow_redirects=False,
                    proxy=self._api.proxy,
                    timeout=_TIMEOUT,
                ) as response:
                    if 300 <= response.status < 400:
                        location = response.headers.get("Location", "")
                        url = on_slack(location, self._settings.base_url, url)
                        continue
                    _check_status("a download", response)
                    return await http.read_file(response, max_bytes), response.content_type
        raise Refused("Slack kept redirecting the download")


def on_slack(address: str, base_url: str, relative_to: URL | None = None) -> URL:
    """Parse a file's address, and refuse it unless its host may be given the token."""
    api = URL(base_url)
    hosts = (api.host, f"files.{api.host}", f"files-origin.{api.host}")
    own = [(api.scheme, host, api.port) for host in hosts]
    with suppress(ValueError):
        url = relative_to.join(URL(address)) if relative_to else URL(address)
        if (url.scheme, url.host, url.port) in own and url.user is None:
            return url
    raise Refused("the file is not kept on Slack, or the app lacks the scope files:read")


def _check_status(what: str, response: aiohttp.ClientResponse) -> None:
    if response.status in (408, 429) or response.status >= 500:
        raise http_failure(what, response.status, response.headers)
    if response.status != 200:
        raise Refused(f"Slack refused {what} (HTTP {response.status})")
