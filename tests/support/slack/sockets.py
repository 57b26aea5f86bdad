"""Socket Mode: each event goes to one socket, and is sent again until acknowledged or given up."""

import asyncio
import uuid
from contextlib import suppress

from aiohttp import web

from tests.support.slack.workspace import TEAM

RETRY_AFTER = (3, 60, 300)


class Sockets:
    def __init__(self, clock, changed):
        self.open = []
        self.silent = []  # these answer pings, and carry nothing
        self.log = []  # "open" and "close", in order
        self.events = []  # all that were ever published
        self.acknowledged = []  # events
        self._clock = clock
        self._changed = changed
        self._tickets = set()
        self._unacknowledged = {}
        self._deliveries = set()

    def ticket(self):
        ticket = uuid.uuid4().hex
        self._tickets.add(ticket)
        return ticket

    def publish(self, event, first_attempt=0):
        self.events.append(event)
        delivery = asyncio.create_task(self._deliver(event, first_attempt))
        self._deliveries.add(delivery)
        delivery.add_done_callback(self._deliveries.discard)

    def go_silent(self):
        self.silent += self.open

    async def disconnect(self, reason):
        for socket in list(self.open):
            await socket.send_json({"type": "disconnect", "reason": reason})
            if reason != "warning":
                await socket.close()

    async def drop(self):
        for socket in list(self.open):
            await socket.close()

    async def aclose(self):
        for delivery in self._deliveries:
            delivery.cancel()
        await asyncio.gather(*self._deliveries, return_exceptions=True)

    async def serve(self, request):
        if request.query.get("ticket") not in self._tickets:
            raise web.HTTPUnauthorized
        self._tickets.remove(request.query["ticket"])
        socket = web.WebSocketResponse(timeout=0.5)
        await socket.prepare(request)
        await socket.send_json({"type": "hello", "num_connections": len(self.open) + 1})
        self.open.append(socket)
        self._note("open")
        try:
            async for frame in socket:
                if frame.type is web.WSMsgType.TEXT:
                    self._acknowledge(frame.json()["envelope_id"])
        finally:
            self.open.remove(socket)
            self._note("close")
        return socket

    def _note(self, what):
        self.log.append(what)
        self._changed.set()

    def _acknowledge(self, envelope_id):
        if envelope_id in self._unacknowledged:
            event, delivery = self._unacknowledged.pop(envelope_id)
            delivery.cancel()
            self.acknowledged.append(event)
            self._changed.set()

    async def _deliver(self, event, first_attempt):
        callback = {"type": "event_callback", "team_id": TEAM, "event_id": uuid.uuid4().hex}
        kind, payload, waits = "events_api", callback | {"event": event}, RETRY_AFTER
        if event and event.get("type") == "block_actions":  # a press is never sent again
            kind, payload, waits = "interactive", event, ()
        for attempt, wait in enumerate([*waits, 0], first_attempt):
            if self.open and self.open[-1] not in self.silent:
                envelope_id = str(uuid.uuid4())
                self._unacknowledged[envelope_id] = event, asyncio.current_task()
                envelope = {"type": kind, "envelope_id": envelope_id}
                envelope |= {"retry_attempt": attempt, "payload": payload}
                with suppress(ConnectionError):
                    await self.open[-1].send_json(envelope)
            await self._clock.sleep(wait)
