"""The event feed and the inbox: polled behind a safety delay, and pushed at once."""

import asyncio
import hashlib
import json
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

from aiohttp import web

from tests.support.basecamp.account import ACCOUNT, Item, stamp
from tests.support.basecamp.logins import TOKEN, caller

CATALOGUE = {
    f"{kind}.{action}"
    for kind, actions in {
        "comment": "created content_changed",
        "message": "created content_changed subject_changed",
        "todo": "created completed moved content_changed description_changed scheduled "
        "rescheduled unscheduled assignment_changed",
        "card": "created completed moved content_changed title_changed due_on_changed "
        "assignment_changed",
        "chat.line": "created",
        "boost": "created",
        "question": "created answer.created",
    }.items()
    for action in actions.split()
}
REASONS = {"mentioned", "assigned", "subscribed", "watched", "pinged", "boosted"}


class View:
    """What one person sees of one lane through one set of filters."""

    def __init__(self, person, inbox, parameters):
        self.person, self.inbox = person, inbox
        names = ("types", "buckets", "reasons" if inbox else "exclude_performers")
        self.filters = {}
        for name in filter(parameters.get, names):
            values = parameters[name].replace("self", str(person.id)).split(",")
            self.filters[name] = sorted({int(v) if v.isdigit() else v for v in values})

    @property
    def is_valid(self):
        types, reasons = self.filters.get("types", ()), self.filters.get("reasons", ())
        return CATALOGUE.issuperset(types) and REASONS.issuperset(reasons)

    @property
    def owner(self):
        return f"{ACCOUNT}-inbox-{self.person.id}" if self.inbox else f"{ACCOUNT}-events"

    @property
    def digest(self):
        canonical = json.dumps(self.filters, sort_keys=True, separators=(",", ":"))
        return hashlib.sha256(canonical.encode()).hexdigest()[:16]

    def shows(self, entry):
        if isinstance(entry, Item) != self.inbox:
            return False
        event = entry.event if self.inbox else entry
        bucket = event.recording.bucket
        if self.person not in bucket.members or (self.inbox and entry.person is not self.person):
            return False
        if (event.performer or event.creator).id in self.filters.get("exclude_performers", ()):
            return False
        facts = {"types": event.type, "buckets": bucket.id, "reasons": getattr(entry, "reason", "")}
        return all(fact in self.filters.get(name, [fact]) for name, fact in facts.items())


@dataclass(eq=False)
class Stream:
    frames: asyncio.Queue = field(default_factory=asyncio.Queue)  # None closes the socket
    view: View | None = None
    identifier: str | None = None
    silent: bool = False

    def push(self, entry):
        if self.view and self.view.shows(entry):
            live = {} if self.view.inbox else {"actor_type": "person", "visible_to_clients": False}
            self.frames.put_nowait({"identifier": self.identifier, "message": entry.row | live})

    def disconnect(self, reason="remote"):
        frame = {"type": "disconnect", "reason": reason, "reconnect": reason == "remote"}
        self.frames.put_nowait(frame)
        self.frames.put_nowait(None)


class Lanes:
    def __init__(self, account, logins, lag):
        self._account, self._logins, self._clock = account, logins, account.clock
        self.lag = lag
        self.window = 5  # rows scanned per poll: so few that empty pages with `next` are common
        self.epoch = 0  # rows up to this id are gone
        self.signature = "a"  # changing it spoils every position
        self.offers_streams = True
        self.rejects_subscriptions = False
        self.streams = set()
        self.subscribed = asyncio.Queue()  # each stream, as it is confirmed
        self._tickets = {}

    def routes(self):
        return [
            web.get(f"/{ACCOUNT}/{{lane:events|inbox}}.json", self._poll),
            web.post(f"/{ACCOUNT}/events/stream_ticket.json", self._ticket),
            web.get("/cable", self._cable),
        ]

    async def _poll(self, request):
        view = View(caller(request), request.match_info["lane"] == "inbox", request.query)
        if view.inbox and view.person.kind != "Agent":
            return web.Response(status=403)
        if not view.is_valid:
            _refuse(web.HTTPBadRequest, reason="invalid_filter")
        entries = self._account.items if view.inbox else self._account.events
        after = self._entry_point(request, view, head=entries[-1].id if entries else 0)
        ripe = self._clock.now() - timedelta(seconds=self.lag)
        waiting = [e for e in entries if e.id > after and getattr(e, "event", e).at <= ripe]
        scanned = waiting[: self.window]
        reached = scanned[-1].id if scanned else after
        position = f"{self.signature}.{view.owner}.{view.digest}.{reached}"
        rows = [entry.row for entry in scanned if view.shows(entry)]
        body = {"items" if view.inbox else "events": rows, "position": position}
        if len(waiting) > self.window:
            body["next"] = str(request.url.without_query_params("since") % {"position": position})
        return web.json_response(body)

    def _entry_point(self, request, view, head):
        since, position = request.query.get("since"), request.query.get("position")
        if position and since:
            _refuse(web.HTTPBadRequest)
        if position:
            if not position.startswith(f"{self.signature}.{view.owner}."):
                _refuse(web.HTTPBadRequest, reason="invalid_position")
            digest, after = position.split(".")[2:]
            if digest != view.digest:
                _refuse(web.HTTPConflict, position_digest=digest, filters_digest=view.digest)
        elif since in (None, "now", "0"):
            return self.epoch if since == "0" else max(head, self.epoch)
        else:
            after = since
        if int(after) < self.epoch:
            resume = request.url.without_query_params("position")
            if view.inbox:
                _refuse(web.HTTPGone, resume=str(resume % {"since": 0}))
            _refuse(
                web.HTTPGone, epoch_after_id=self.epoch, resume=str(resume % {"since": self.epoch})
            )
        return int(after)

    async def _ticket(self, request):
        if not self.offers_streams:
            raise web.HTTPNotFound
        ticket = "ticket-" + secrets.token_hex(8)
        self._tickets[ticket] = request[TOKEN], self._clock.now() + timedelta(seconds=120)
        url = f"ws://{request.host}/cable?ticket={ticket}"
        return web.json_response({"ticket": ticket, "expires_in": 120, "url": url})

    async def _cable(self, request):
        socket = web.WebSocketResponse(protocols=["actioncable-v1-json"], timeout=0.1)
        await socket.prepare(request)
        stream = Stream()
        token, expires_at = self._tickets.get(request.query.get("ticket"), (None, None))
        if token and self._clock.now() < expires_at and socket.ws_protocol:
            ends = {"stream_expires_at": stamp(token.expires_at)}
            stream.frames.put_nowait(
                {"type": "welcome", **(ends if token.person.kind == "Agent" else {})}
            )
        else:
            token = None
            stream.disconnect("unauthorized")
        self.streams.add(stream)
        self._account.listeners.add(stream.push)
        writer = asyncio.create_task(self._write(socket, stream, token))
        try:
            async for message in socket:
                if token:
                    self._command(stream, token.person, message.json())
        finally:
            self._account.listeners.discard(stream.push)
            self.streams.discard(stream)
            writer.cancel()
        return socket

    def _command(self, stream, person, command):
        identifier = command.get("identifier")
        if command.get("command") != "subscribe" or not isinstance(identifier, str):
            stream.disconnect("invalid_event_stream_command")
            return
        wanted = json.loads(identifier)
        view = View(person, wanted.get("inbox") is True, wanted)
        welcome = wanted.get("channel") == "EventsChannel" and view.is_valid and not stream.view
        if not welcome or self.rejects_subscriptions:
            stream.frames.put_nowait({"type": "reject_subscription", "identifier": identifier})
            return
        stream.frames.put_nowait({"type": "confirm_subscription", "identifier": identifier})
        stream.view, stream.identifier = view, identifier
        self.subscribed.put_nowait(stream)

    async def _write(self, socket, stream, token):
        with suppress(ConnectionError):
            while frame := await _next_frame(stream):
                if token and token.person.kind == "Agent" and token.expires_at <= self._clock.now():
                    token = None
                    stream.disconnect()
                elif not stream.silent:
                    await socket.send_json(frame)
            await socket.close()


async def _next_frame(stream):
    try:
        async with asyncio.timeout(3):
            return await stream.frames.get()
    except TimeoutError:
        return {"type": "ping"}


def _refuse(kind, **body):
    text = json.dumps({"error": "The feed cannot serve this.", **body})
    raise kind(text=text, content_type="application/json")
