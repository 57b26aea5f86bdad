"""Files, which travel outside the Web API. The token goes only to Slack's own file host."""

import aiohttp
from yarl import URL

from connector.chats.slack.api import Api, http_failure, reaching, required
from connector.chats.slack.payloads import Upload
from connector.chats.slack.settings import SlackSettings
from connector.ports import Address, Attachment, File, Refused, http

MAX_REDIRECTS = 3
_TIMEOUT = aiohttp.ClientTimeout(total=600, sock_connect=30, sock_read=60)
_NO_ACCESS = "Slack sent a sign-in page instead of the file; the app may lack the scope files:read"


class Files:
    def __init__(self, api: Api, settings: SlackSettings) -> None:
        self._api = api
        self._settings = settings

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        url, size = attachment.ref["url"], attachment.size
        if not url:  # in a channel shared with another workspace, events carry only the id
            answer = await self._api.call("files.info", file=attachment.ref["id"])
            file = Upload.model_validate(required(answer, "file", dict))
            url, size = file.url_private_download or file.url_private, file.size
        http.check_size(size, max_bytes)
        content, kind = await self._fetch(self._on_slack(url), max_bytes)
        # The sign-in page comes with status 200. A real HTML file has the size that was promised.
        if kind == "text/html" and len(content) != size:
            raise Refused(_NO_ACCESS)
        return content

    async def upload(self, file: File, to: Address) -> str:
        """Upload a file and return its id, since Slack does not say which message will carry it."""
        slot = await self._api.call(
            "files.getUploadURLExternal", filename=file.name, length=len(file.content)
        )
        file_id: str = required(slot, "file_id", str)
        url = self._on_slack(required(slot, "upload_url", str))
        with reaching("an upload"):
            async with self._api.session.post(
                url,
                data=file.content,
                allow_redirects=False,
                proxy=self._api.proxy,
                timeout=_TIMEOUT,
            ) as response:
                _check_status("an upload", response)
        await self._api.call(
            "files.completeUploadExternal",
            files=[{"id": file_id, "title": file.name}],
            channel_id=to.channel,
            thread_ts=to.thread,
        )
        return file_id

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
                        url = self._on_slack(response.headers.get("Location", ""), base=url)
                        continue
                    _check_status("a download", response)
                    return await http.read_file(response, max_bytes), response.content_type
        raise Refused("Slack kept redirecting the download")

    def _on_slack(self, address: str, base: URL | None = None) -> URL:
        api = URL(self._settings.base_url)
        own = [(api.scheme, api.host, api.port), ("https", f"files.{api.host}", 443)]
        try:
            url = base.join(URL(address)) if base else URL(address)
            if (url.scheme, url.host, url.port) in own and url.user is None:
                return url
        except ValueError:
            pass
        raise Refused("the file is not kept on Slack, or the app lacks the scope files:read")


def _check_status(what: str, response: aiohttp.ClientResponse) -> None:
    if response.status in (408, 429) or response.status >= 500:
        raise http_failure(what, response.status, response.headers)
    if response.status != 200:
        raise Refused(f"Slack refused {what} (HTTP {response.status})")
