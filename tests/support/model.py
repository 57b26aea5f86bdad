"""A scripted model on loopback, for the real agent programs to talk to.

The script rides in the prompt, so conversations need no set-up and can run side by side:

    "Tidy up " + script(Step("Looking.", tool="Bash", input={"command": "ls"}), Step("Done."))

The newest script in a conversation counts, and step N answers once the model has spoken N times
since. With no script, or past its end, the answer is "ok".
"""

import asyncio
import json
import re
import uuid
from collections import Counter, defaultdict
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, fields
from itertools import pairwise

from aiohttp import web

MARK = "SCRIPT:"
INPUT_TOKENS, OUTPUT_TOKENS = 100, 20  # of every response


@dataclass(frozen=True)
class Step:
    text: str = ""  # streamed word by word
    repeat: int = 1
    tool: str | None = None  # called after the text
    input: dict | None = None
    hold: str | None = None  # stop after the text, until `Model.release` of this name
    cut: bool = False  # drop the connection after the text
    stream_error: str | None = None  # send an error of this type after the text
    status: int | None = None  # refuse, with `text` as the message
    headers: dict | None = None
    then: str | None = None  # the text of every try after the first, which then has no fault


def script(*steps):
    """Each step is a `Step`, or just its text."""
    steps = [Step(step) if isinstance(step, str) else step for step in steps]
    defaults = {each.name: each.default for each in fields(Step)}
    return MARK + json.dumps(
        [{key: value for key, value in vars(s).items() if value != defaults[key]} for s in steps]
    )


def new_id(prefix):
    return prefix + uuid.uuid4().hex[:20]


@dataclass(frozen=True)
class Call:
    """One request to the model."""

    headers: dict  # names in lower case
    body: dict = field(repr=False)
    turns: list  # of (role, text), where the role is "user", "assistant" or "tool"

    def said(self, role):
        return "\n".join(text for speaker, text in self.turns if speaker == role)


class Anthropic:
    """A dialect. `words` yields the step's text, then holds or cuts as the step says."""

    def serves(self, path):
        return path.endswith("/messages")

    def streams(self, path, body):
        return body.get("stream", False)

    def turns(self, body):
        for message in body["messages"]:
            content = message["content"]
            for block in [{"text": content}] if isinstance(content, str) else content:
                if block.get("type") == "tool_result":
                    yield "tool", json.dumps(block.get("content"))
                elif block.get("type") == "tool_use":
                    yield "assistant", f"<call {block['name']}>"
                elif "text" in block and message["role"] in ("user", "assistant"):
                    yield message["role"], block["text"]

    def whole(self, step, body):
        content = [{"type": "text", "text": step.text * step.repeat}] if step.text else []
        if step.tool:
            call = {"id": new_id("toolu_"), "name": step.tool, "input": step.input or {}}
            content.append({"type": "tool_use", **call})
        return {
            "id": new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": "tool_use" if step.tool else "end_turn",
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
        }

    async def events(self, step, body, words):
        whole = self.whole(step, body)
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 1}
        opening = {"content": [], "stop_reason": None, "usage": usage}
        yield {"type": "message_start", "message": whole | opening}
        if not step.text:
            await anext(words, None)
        for index, block in enumerate(whole["content"]):
            start = {"type": "content_block_start", "index": index}
            delta = {"type": "content_block_delta", "index": index}
            if block["type"] == "text":
                yield start | {"content_block": block | {"text": ""}}
                async for word in words:
                    yield delta | {"delta": {"type": "text_delta", "text": word}}
            else:
                yield start | {"content_block": block | {"input": {}}}
                arguments = json.dumps(block["input"])
                yield delta | {"delta": {"type": "input_json_delta", "partial_json": arguments}}
            if step.stream_error:
                yield {"type": "error", "error": {"type": step.stream_error, "message": "scripted"}}
                return
            yield {"type": "content_block_stop", "index": index}
        yield {
            "type": "message_delta",
            "delta": {"stop_reason": whole["stop_reason"]},
            "usage": {"output_tokens": OUTPUT_TOKENS},
        }
        yield {"type": "message_stop"}


ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Model:
    """Use as `async with Model() as model`, and point the agent at `model.url`."""

    def __init__(self, *dialects, tls=None):
        self.calls = []  # without the agents' side requests, such as for a title
        self.last_body = None  # of any request
        self.override = None  # a step that answers every call, whatever its script says
        self._dialects = dialects or (Anthropic(),)
        self._tls = tls  # a server's `SSLContext`
        self._tries = Counter()
        self._called = asyncio.Event()
        self._holding = defaultdict(asyncio.Event)
        self._released = defaultdict(asyncio.Event)

    async def __aenter__(self):
        app = web.Application(client_max_size=64 << 20)
        app.router.add_post("/{path:.*}", self._answer)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self._tls).start()
        origin = "https://localhost" if self._tls else "http://127.0.0.1"
        self.url = f"{origin}:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def stop_listening(self):
        for site in self._runner.sites:
            await site.stop()

    async def until(self, condition):
        """Wait until `condition()` is true after a call, and return its value."""
        async with asyncio.timeout(60):
            while not (value := condition()):
                self._called.clear()
                await self._called.wait()
        return value

    async def holding(self, name):
        """Wait until a response has got as far as `Step(hold=name)`."""
        await asyncio.wait_for(self._holding[name].wait(), 60)

    def release(self, name):
        self._released[name].set()

    async def _answer(self, request):
        dialect = next((each for each in self._dialects if each.serves(request.path)), None)
        if dialect is None:
            raise web.HTTPNotFound
        body = self.last_body = await request.json()
        headers = {name.lower(): value for name, value in request.headers.items()}
        call = Call(headers, body, list(dialect.turns(body)))
        step = Step("Side answer")
        if body.get("tools"):
            step = self.override or self._next_step(call.turns)
            self.calls.append(call)
            self._called.set()
        if step.status:
            kind = ERROR_TYPES.get(step.status, "api_error")
            error = {"type": kind, "code": step.status, "message": step.text or "scripted"}
            refusal = {"type": "error", "error": error}
            return web.json_response(refusal, status=step.status, headers=step.headers)
        if not dialect.streams(request.path, body):
            return web.json_response(dialect.whole(step, body))
        return await self._stream(request, dialect.events(step, body, self._words(step)))

    def _next_step(self, turns):
        for position, (role, text) in reversed(list(enumerate(turns))):
            if role == "user" and (steps := _last_script(text)):
                roles = [role for role, _ in turns[position:]]
                spoken = sum(a != "assistant" and b == "assistant" for a, b in pairwise(roles))
                if spoken >= len(steps):
                    break
                step = Step(**steps[spoken])
                self._tries[repr(step)] += 1
                if step.then is not None and self._tries[repr(step)] > 1:
                    return Step(step.then)
                return step
        return Step("ok")

    async def _words(self, step):
        for word in re.findall(r"\s*\S+\s*", step.text * step.repeat):
            yield word
        if step.hold:
            self._holding[step.hold].set()
            await self._released[step.hold].wait()
        if step.cut:
            raise ConnectionAbortedError

    async def _stream(self, request, events):
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        with suppress(ConnectionError):
            await response.prepare(request)
            async with aclosing(events):
                async for event in events:
                    name = f"event: {event['type']}\n" if "type" in event else ""
                    await response.write(f"{name}data: {json.dumps(event)}\n\n".encode())
            return response
        if request.transport:
            request.transport.close()
        return response


def _last_script(text):
    for mark in reversed(list(re.finditer(MARK, text))):
        with suppress(ValueError):  # one inside another, such as a subagent's, is escaped
            return json.JSONDecoder().raw_decode(text, mark.end())[0]
    return None
