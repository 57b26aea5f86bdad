"""Input past each limit, and markup made to be slow, while a bystander asks in the local chat.

The input goes through the real adapters, to Synapse and to the stand-ins for Basecamp and Slack,
with the connector's memory capped (`RLIMIT_DATA`). CPU time includes the bystander's requests.
"""

import sys
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial

import psutil

from bench.programs import Connector
from bench.report import Figure, mb, ms, sec
from connector.ledger.tables import posts, requests
from connector.rules.request import UNFINISHED, Reason
from connector.testing import Said
from tests.support.basecamp import basecamp_world
from tests.support.matrix import matrix_world
from tests.support.process import eventually
from tests.support.slack import slack_world

MEMORY_CAP = 512 * 10**6
TIME_CAP = 60  # seconds for each input
QUICK_REFUSAL = 3
STALL = 1

AGENT = """
prompt=$(cat)
case $prompt in
    *"talk for ever") exec yes ;;
    *"take your time") exec sleep 600 ;;
    *"count the chatter") echo "$prompt" | grep -c "idle talk" ;;
    *"answer from the file") cat answer.md ;;
    *) echo ok ;;
esac
"""

# Each is repeated up to the size of the sample.
MARKDOWN = {
    "quotations": "> ",
    "lists": "- ",
    "brackets": "[",
    "open links": "![a](",
    "emphasis": "*a **b ",
    "a table": "|a|b|\n|-|-|\n",
    "prose": "Some **bold** words, `code` and a [link](https://example.org).\n\n",
}
HTML = {
    "quotations": "<blockquote>",
    "lists": "<ul><li>a",
    "open tags": "<a href=",
    "wide cells": "<table><tr><td colspan=999>a</td></tr></table>",
    "line breaks": "a<br>",
    "prose": "<p>Some <b>bold</b> words and a <a href=https://example.org>link</a>.</p>",
}


@dataclass(frozen=True)
class Result:
    name: str
    took: float
    cpu: float
    longest_wait: float
    reason: str | None  # why it has no answer
    words: str  # the answer, or the reason's detail

    @property
    def failed(self):
        return self.reason not in (None, Reason.OVER_LIMIT)


class Trial:
    def __init__(self, connector, world):
        self.connector = connector
        self.world = world

    async def run(self, name, saying):
        """Until the request that `saying` makes has ended, and the chat has all of the reply."""
        async with self.connector.bystander() as waits:
            before = self.connector.cpu()
            said, started = await saying, time.perf_counter()
            try:
                ending = await eventually(lambda: self.ending(said), TIME_CAP)
            except TimeoutError:
                ending = ("unfinished", "")
            took, cpu = time.perf_counter() - started, self.connector.cpu() - before
        print(
            f"  {self.world.name}, {name}: {sec(took)}, CPU {sec(cpu)}, {ms(max(waits))}",
            file=sys.stderr,
        )
        return Result(name, took, cpu, max(waits), *ending)

    def ending(self, said):
        self.connector.check()
        with self.connector.ledger.read() as tx:
            request = requests.by_message(tx, self.world.name, said.channel, said.message_id)
            if not request or request.state in UNFINISHED:
                return None
            if any(post.due_at for post in posts.of_request(tx, request)):
                return None
        return request.reason, request.detail or request.answer or ""

    async def refusal(self, name, limit, saying):
        result = await self.run(name, saying)
        refused = f"`limits.{limit}`" in result.words
        figure = self.figure(name, "refused" if refused else "not refused", result)
        met = figure.met and refused and result.took < QUICK_REFUSAL
        return replace(figure, target=f"in {QUICK_REFUSAL} s; {figure.target}", met=met)

    async def worst(self, name, samples, size, send):
        """The sample that keeps the bystander waiting longest."""
        results = [
            await self.run(kind, send(unit * (size // len(unit)))) for kind, unit in samples.items()
        ]
        worst = max(results, key=lambda result: (result.failed, result.longest_wait))
        verb = worst.reason or "answered"
        figure = self.figure(f"{size // 1000:,} kB of {name}", f"{worst.name}: {verb}", worst)
        return replace(figure, met=figure.met and not worst.failed)

    def figure(self, name, verb, result):
        return Figure(
            f"{self.world.name}: {name}",
            f"{verb} in {sec(result.took)} (CPU {sec(result.cpu)}); "
            f"bystander {ms(result.longest_wait)}",
            f"bystander under {STALL} s",
            result.longest_wait < STALL,
        )

    async def answer_with(self, markdown):
        (self.connector.operator.home / "answer.md").write_text(f"Here:\n\n{markdown}")
        return await self.world.say("answer from the file")


@asynccontextmanager
async def trial_in(open_world, folder):
    async with open_world() as world:
        settings = {
            "allow": ["local:ana", f"{world.name}:{world.people['ana']}"],
            "chat": {world.name: world.settings, "local": {}},
            "agent": {"kind": "command", "command": ["sh", "-c", AGENT]},
            "channels": {"local:local": {"kind": "echo"}},
        }
        async with Connector(folder / world.name, **settings) as connector:
            await connector.start()
            connector.process.rlimit(psutil.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
            await connector.ask()
            yield Trial(connector, world)


async def matrix_html(world, html):
    content = world.content("look")
    content["formatted_body"] += html
    event = await world.send(content)
    return Said(world.channel, event, event)


async def basecamp_html(world, html):
    body = f"{world.bot.tag} look {html}"
    event = world.account.create("Message", world.project, world.ana, "Look", body)
    return Said(world.channel, str(event.recording.id), str(event.id))


async def slack_text(world, text):
    return await world.say(f"look {text}")


# What each chat lets in: Matrix and Slack cap a message's size, and Basecamp names no cap.
CHATS = (
    (matrix_world, "HTML", HTML, 60_000, matrix_html),
    (basecamp_world, "HTML", HTML, 1_000_000, basecamp_html),
    (slack_world, "Markdown", MARKDOWN, 40_000, slack_text),
)


async def measure(folder, quick):
    scale = 20 if quick else 1
    for open_world, markup, samples, size, send in CHATS:
        async with trial_in(open_world, folder) as trial:
            world = trial.world
            huge = world.say("look", file=("big.bin", bytes(27 * 10**6)))
            yield await trial.refusal("an attachment of 27 MB", "attachment", huge)
            yield await trial.refusal("endless output", "output", world.say("talk for ever"))
            yield await trial.worst(f"{markup} in", samples, size // scale, partial(send, world))
            yield await trial.worst("Markdown out", MARKDOWN, 200_000 // scale, trial.answer_with)
            if world.name == "slack":  # any chat would do, and this stand-in is the quickest
                async for figure in other_limits(trial, world):
                    yield figure
            peak = trial.connector.peak_memory()
            yield Figure(f"{world.name}: peak memory", f"{mb(peak)}, capped at {mb(MEMORY_CAP)}")


async def other_limits(trial, world):
    yield await trial.refusal("1 MB of text", "request_text", world.say("word " * 200_000))

    async def long_thread(text, *, mention):
        """Its first message and 1,000 more, once the connector has read them all."""
        thread = (await world.say(text, mention=mention)).thread
        for _ in range(1000):
            await world.say(text, thread=thread, mention=mention)
        marker = await world.say("look", by="ben")
        await eventually(lambda: trial.ending(marker))
        return thread

    thread = await long_thread("idle talk", mention=False)
    result = await trial.run("context", world.say("count the chatter", thread=thread))
    figure = trial.figure("a thread of 1,000 messages", f"{result.words} quoted", result)
    yield replace(figure, met=figure.met and result.words == "50")

    thread = await long_thread("take your time", mention=True)
    one_more = world.say("one more", thread=thread)
    yield await trial.refusal("a 1,001st request waiting", "waiting", one_more)
