"""Files, to and from the homeserver's media store."""

import mimetypes
import re

from connector.chats.matrix.encryption import Encryption
from connector.chats.matrix.events import Json, dig, storable
from connector.chats.matrix.homeserver import Homeserver, required
from connector.chats.matrix.transport import path
from connector.ports import Attachment, File, Refused, TooLarge, format_size, http

_ADDRESS = re.compile(r"mxc://(?P<server>[\w\[][\w.:\[\]-]*)/(?P<id>[\w-]+)", re.ASCII)
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_BYTES = "application/octet-stream"


class Media:
    def __init__(self, server: Homeserver, encryption: Encryption) -> None:
        self._server = server
        self._encryption = encryption

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        address = _ADDRESS.fullmatch(attachment.ref["url"])
        if not address:
            raise Refused("the message does not say where its file is")
        source = path("v1/media/download/{}/{}", address["server"], address["id"])

        async def fetch(token: str) -> bytes:
            async with self._server.transport.open("GET", source, token) as response:
                return await http.read_file(response, max_bytes)

        data = await self._server.with_token(fetch)
        if keys := attachment.ref.get("keys"):
            return await self._encryption.unlock_file(data, keys)
        return data

    async def upload(self, file: File, encrypted: bool) -> Json:
        """Upload the file, and return the content of a message that holds it."""
        # A server may hang up on a file that is too large, which would look worth another try.
        most = dig(await self._server.get("v1/media/config"), int, "m.upload.size")
        if most and len(file.content) > most:
            raise TooLarge(f"the homeserver takes no file larger than {format_size(most)}")
        name = storable(file.name)
        kind, compression = mimetypes.guess_type(name)
        kind = kind if kind and not compression else _BYTES
        body = {
            "msgtype": "m.image" if kind in _PICTURES else "m.file",
            "body": name,
            "filename": name,
            "info": {"size": len(file.content), "mimetype": kind},
        }
        if not encrypted:
            return body | {"url": await self._store(file.content, kind)}
        data, keys = await self._encryption.lock_file(file.content)
        return body | {"file": keys | {"url": await self._store(data, _BYTES)}}

    async def _store(self, data: bytes, kind: str) -> str:
        answer = await self._server.call(
            "POST", "/_matrix/media/v3/upload", data=data, headers={"Content-Type": kind}
        )
        return required(answer, "content_uri")
