"""The stand-in's gateway: sessions that are opened, resumed and lost."""

import asyncio
import json
import zlib
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import web

DISPATCH, HEARTBEAT, IDENTIFY, RESUME, INVALID_SESSION, HELLO, ACK = 0, 1, 2, 6, 9, 10, 11

_MESSAGES, _REACTIONS = (9, 12), (10, 13)  # each intent's bit for servers, and for direct chats
_CONTENT = 1 << 15


@dataclass
class Session:
    intents: int
    outbox: asyncio.Queue
    sent: list = field(default_factory=list)

    def dispatch(self, name, data):
        self.sent.append(
            json.dumps({"op": DISPATCH, "t": name, "s": len(self.sent) + 1, "d": data})
        )
        self.outbox.put_nowait(self.sent[-1])

    def wants(self, name, data):
        bits = _REACTIONS if "REACTION" in name else _MESSAGES
        return name == "INTERACTION_CREATE" or self.intents >> bits["guild_id" not in data] & 1


class Gateway:
    def __init__(self, server):
        self.url = self.resume_url = ""
        self.sign_ins = self.resumes = 0
        self.silent = False  # sessions stay open, and get no events
        self.close_with = None  # the close code for whoever signs in or resumes
        self.sockets = set()
        self._server = server
        self._sessions = {}

    def publish(self, name, data):
        for session in self._sessions.values():
            if not self.silent and session.wants(name, data):
                session.dispatch(name, data)

    async def drop(self, *, resumable=True):
        if not resumable:
            self._sessions.clear()
        await asyncio.gather(*(socket.close(code=4000) for socket in [*self.sockets]))

    async def serve(self, request):
        socket, outbox = web.WebSocketResponse(timeout=0.1), asyncio.Queue()
        await socket.prepare(request)
        self.sockets.add(socket)
        outbox.put_nowait(json.dumps({"op": HELLO, "d": {"heartbeat_interval": 41250}}))
        writer = asyncio.create_task(self._write(socket, outbox, request.query.get("compress")))
        try:
            async for frame in socket:
                if frame.type is web.WSMsgType.TEXT and (code := self._read(frame.json(), outbox)):
                    await socket.close(code=code)
                self._server.changed.set()
        finally:
            writer.cancel()
            self.sockets.discard(socket)
            self._server.changed.set()
        return socket

    async def _write(self, socket, outbox, compression):
        stream = zlib.compressobj()
        with suppress(ConnectionError):
            while text := await outbox.get():
                if compression == "zlib-stream":
                    data = stream.compress(text.encode()) + stream.flush(zlib.Z_SYNC_FLUSH)
                    await socket.send_bytes(data)
                else:
                    await socket.send_str(text)

    def _read(self, frame, outbox):
        """Returns the code to close with, if any."""
        op, data = frame["op"], frame["d"]
        if op == HEARTBEAT:
            return outbox.put_nowait(json.dumps({"op": ACK}))
        self.sign_ins += op == IDENTIFY
        self.resumes += op == RESUME
        if self.close_with or data["token"] != self._server.token:
            return self.close_with or 4004
        return self._identify(data, outbox) if op == IDENTIFY else self._resume(data, outbox)

    def _identify(self, data, outbox):
        routes = self._server.routes
        if data["intents"] & _CONTENT and not routes.has_intent:
            return 4014
        session_id = f"session{self.sign_ins}"
        self._sessions = {session_id: Session(data["intents"], outbox)}
        ready = {"v": 10, "user": routes.me(None), "session_id": session_id}
        ready["guilds"] = [{"id": each["id"], "unavailable": True} for each in routes.guilds(None)]
        ready["resume_gateway_url"] = self.resume_url
        return self._sessions[session_id].dispatch("READY", ready)

    def _resume(self, data, outbox):
        if (session := self._sessions.get(data["session_id"])) is None:
            return outbox.put_nowait(json.dumps({"op": INVALID_SESSION, "d": False}))
        session.outbox = outbox
        for missed in session.sent[data["seq"] :]:
            outbox.put_nowait(missed)
        return session.dispatch("RESUMED", {})
