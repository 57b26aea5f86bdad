"""How long a person in Matrix waits for the first sign of the real Claude Code."""

import asyncio
import json
import secrets
import time
from statistics import median

from bench.programs import Connector
from bench.report import Figure, ms
from connector.chats.matrix.settings import MatrixSettings
from tests.support import sandbox
from tests.support.claude import bare_environment, claude_table
from tests.support.matrix import matrix_world, relation_of
from tests.support.model import Model, Step, script

PATIENCE = 60  # seconds


class Asker:
    """Ana, who mentions the bot and watches the room."""

    def __init__(self, world, model):
        self._world = world
        self._model = model
        self._since = None

    async def waits(self):
        """Seconds to the bot's first event of any kind, and to the first with the model's word.

        The model says that word at once, and ends its answer only when Ana has seen it.
        """
        word = f"word{secrets.token_hex(6)}"
        self._since = (await self._world.call("ana", "GET", "sync"))["next_batch"]
        started, receipt = time.perf_counter(), None
        await self._world.say(script(Step(f"{word} ", hold=word)))
        async with asyncio.timeout(PATIENCE):
            async for event in self._bots_events():
                waited = time.perf_counter() - started
                receipt = receipt or waited
                if word in json.dumps(event["content"]):
                    break
            self._model.release(word)
            async for event in self._bots_events():
                if relation_of(event).get("rel_type") == "m.replace":  # the finished answer
                    break
        return receipt, waited

    async def _bots_events(self):
        while True:
            page = await self._world.call("ana", "GET", "sync", since=self._since, timeout=30_000)
            self._since = page["next_batch"]
            for news in page.get("rooms", {}).get("join", {}).values():
                for event in news["timeline"]["events"]:
                    if event["sender"] == self._world.bot.id:
                        yield event


async def measure(folder, quick):
    async with matrix_world() as world, Model() as model:
        ana, chat = Asker(world, model), {"matrix": world.settings}
        # The bot shows progress only once in this time, and most mentions come further apart.
        quiet = MatrixSettings(**world.settings).edit_interval.total_seconds()
        for name, enabled in (("not sandboxed", False), ("sandboxed", True)):
            (workdir := folder / name / "work").mkdir(parents=True)
            async with Connector(
                folder / name,
                allow=[world.people["ana"]],
                chat=chat,
                agent=claude_table(model, workdir=workdir),
                sandbox=sandbox.sandbox_table(enabled=enabled),
            ) as connector:
                connector.operator.env |= bare_environment(folder / name) | {"PATH": sandbox.PATH}
                await connector.start()
                samples = []
                for _ in range(1 if quick else 5):
                    await asyncio.sleep(quiet)
                    samples.append(await ana.waits())
            receipt, word = map(median, zip(*samples, strict=True))
            yield Figure(f"Mention to receipt, {name}", ms(receipt))
            yield Figure("… to the first visible word", ms(word))
