"""A proxy between the connector and a chat's server, which spoils the calls that it is told to.

It passes bytes, so WebSockets and long polls go through it as they are.
"""

import asyncio
import re
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

_CALL = re.compile(rb"[A-Z]+ /\S* HTTP/1\.1\r\n")
_POSTING = re.compile(rb"PUT|PATCH|POST \S*(chat\.|files\.|comments|messages|threads|assets)")
_ADDRESSES = ("homeserver", "base_url", "issuer", "url")  # among a chat's settings


@dataclass
class Spoiler:
    """What becomes of one call. With neither `status` nor `delay`, its connection is cut."""

    after: bool  # the server has acted by then
    only_posts: bool = True
    status: int | None = None
    delay: float | None = None
    met: asyncio.Event = field(default_factory=asyncio.Event)

    async def lets_pass(self, client):
        self.met.set()
        if self.delay is not None:
            await asyncio.sleep(self.delay)
            return True
        if self.status:
            headers = "Retry-After: 1\r\nContent-Length: 0\r\nConnection: close"
            client.write(f"HTTP/1.1 {self.status} Spoilt\r\n{headers}\r\n\r\n".encode())
        return False


class Proxy:
    def __init__(self, settings):
        self.settings = dict(settings)  # once it serves, they name the proxy
        self._target = urlsplit(next(filter(None, map(settings.get, _ADDRESSES))))
        self._spoilers = []
        self._posting = set()  # the connections on which a post or an edit is under way
        self._gate = asyncio.Lock()
        self._connections = set()

    @asynccontextmanager
    async def serving(self):
        server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        own = "{}:{}".format(*server.sockets[0].getsockname())
        for key in self.settings.keys() & _ADDRESSES:
            self.settings[key] = self.settings[key].replace(self._target.netloc, own)
        try:
            yield self
        finally:
            server.close()
            for connection in self._connections:
                connection.cancel()
            await asyncio.gather(*self._connections, return_exceptions=True)

    async def spoil(self, spoiler, patience):
        """Wait until a call has met it. Raises `TimeoutError` if none came."""
        self._spoilers.append(spoiler)
        try:
            await asyncio.wait_for(spoiler.met.wait(), patience)
        finally:
            with suppress(ValueError):
                self._spoilers.remove(spoiler)

    @asynccontextmanager
    async def no_posting(self):
        """Meanwhile the bot's posts stay as they are."""
        async with self._gate:
            while self._posting:
                await asyncio.sleep(0.01)
            yield

    def _accept(self, reader, writer):
        connection = asyncio.create_task(self._relay(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)

    async def _relay(self, from_client, client):
        with suppress(OSError), closing(client):
            target = self._target
            from_server, server = await asyncio.open_connection(target.hostname, target.port)
            awaiting = []  # the spoiler of a call whose response is yet to come
            ways = [
                asyncio.create_task(self._calls(from_client, client, server, awaiting)),
                asyncio.create_task(self._responses(from_server, client, awaiting)),
            ]
            try:
                await asyncio.wait(ways, return_when=asyncio.FIRST_COMPLETED)
                if client in self._posting:  # its sender is dead, but the server may be at work
                    await asyncio.wait(ways[1:], timeout=5)
            finally:
                self._posting.discard(client)
                server.close()
                for way in ways:
                    way.cancel()
                await asyncio.gather(*ways, return_exceptions=True)

    async def _calls(self, from_client, client, server, awaiting):
        while data := await from_client.read(1 << 16):
            if _CALL.match(data):
                is_post = bool(_POSTING.match(data))
                spoiler = next((s for s in self._spoilers if is_post or not s.only_posts), None)
                if spoiler:
                    self._spoilers.remove(spoiler)
                    if spoiler.after:
                        awaiting.append(spoiler)
                    elif not await spoiler.lets_pass(client):
                        return
                if is_post:
                    async with self._gate:
                        self._posting.add(client)
            server.write(data)

    async def _responses(self, from_server, client, awaiting):
        while data := await from_server.read(1 << 16):
            self._posting.discard(client)
            if awaiting and not await awaiting.pop().lets_pass(client):
                return
            client.write(data)
