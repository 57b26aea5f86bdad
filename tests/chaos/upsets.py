"""The faults that kill nothing. Each is given dice of its own, for its details."""

import asyncio
import resource
from contextlib import suppress

import psutil

from tests.chaos.judge import DRAFT
from tests.chaos.people import latest_posts
from tests.chaos.proxy import Spoiler
from tests.support.process import eventually

REAL_CHATS = {"matrix", "gitea"}  # the others are stand-ins
_WAIT_FOR_TARGET = 5.0
_LONGEST_DELAY_BEFORE = 1.0  # a post that a chat stores over 2 s late may appear twice
_CLOCK_ERRORS = (10, 5 * 60, 3 * 3600)  # seconds, either way
_ROOM_FOR_LOG = 16_000  # bytes
_POISONS = (
    "<soup><b>" * 400,
    "> " * 800 + "[" * 800,
    "```\n" + "*_`~" * 400,
    "\u202e\u200b\x1b[2J\ufeff %s {0} ' OR 1=1 --",
    "\n" * 1500 + "stop",
)
_POISONS_ON_MATRIX = (
    {"formatted_body": "<soup>" + "<blockquote>" * 3000},
    {"formatted_body": ["no", "text"]},
    {"body": "\0", "m.mentions": {"user_ids": ["", "@"]}},  # Synapse checks no more than its type
    {"msgtype": "m.file", "url": {}, "info": "large"},
    {"m.new_content": 1, "m.relates_to": {"rel_type": "m.replace"}},
)


class Upsets:
    """One whose target does not turn up in time raises `TimeoutError`, and is not counted."""

    def __init__(self, scene, people, record):
        self._scene = scene
        self._people = people
        self._record = record

    def by_weight(self):
        upsets = {self._drop: 6, self._delay: 4, self._refuse: 6, self._delete_draft: 5}
        upsets |= {self._poison: 3, self._set_clock: 2}
        if hasattr(resource, "prlimit"):
            upsets[self._fill_disk] = 2
        if self._scene.worlds.keys() - REAL_CHATS:
            upsets[self._take_away] = 1
        return upsets

    def _world(self, dice):
        return dice.choice([*self._scene.worlds.values()])

    async def _drop(self, dice):
        await self._spoil(dice, "dropped", dice.random() < 0.6)

    async def _delay(self, dice):
        after = dice.random() < 0.5
        seconds = dice.uniform(0.1, 4 if after else _LONGEST_DELAY_BEFORE)
        await self._spoil(dice, "delayed", after, delay=seconds)

    async def _refuse(self, dice):
        after = dice.random() < 0.5
        status = dice.choice((500, 502, 504) if after else (429, 502, 503))
        await self._spoil(dice, "refused", after, status=status)

    async def _spoil(self, dice, name, after, **how):
        spoiler = Spoiler(after, only_posts=dice.random() < 0.75, **how)
        await self._scene.proxies[self._world(dice).name].spoil(spoiler, _WAIT_FOR_TARGET)
        async with self._record(f"call {name}{' after the server acted' * after}"):
            pass

    async def _take_away(self, dice):
        worlds = self._scene.worlds
        world = worlds[dice.choice(sorted(worlds.keys() - REAL_CHATS))]
        # Not the chat's own lock, since people talk on meanwhile.
        async with self._scene.server_up[f"{world.name} away"], self._record("chat away"):
            await world.go_away()
            await asyncio.sleep(dice.uniform(0, 3))
            await world.come_back()

    async def _delete_draft(self, dice):
        """Posting is held up meanwhile, or the draft might become an answer and be deleted so."""
        world = self._world(dice)
        proxy, server_up = self._scene.proxies[world.name], self._scene.server_up[world.name]

        async def drafts():
            return [post for post in await latest_posts(world) if DRAFT.search(post.text)]

        for _ in range(10):
            async with server_up:
                if await drafts():
                    async with proxy.no_posting():
                        for draft in (await drafts())[-1:]:
                            async with self._record("draft deleted"):
                                await world.delete(draft)
                            return
            await asyncio.sleep(_WAIT_FOR_TARGET / 10)

    async def _poison(self, dice):
        """Half of them fall in a thread where the bot works, which it will read again."""
        world = self._world(dice)
        threads = [each.thread for each in self._people.mentions if each.chat == world.name]
        thread = dice.choice([None, *threads[-1:]])
        async with self._scene.server_up[world.name], self._record("poison message"):
            if world.name == "matrix" and dice.random() < 0.6:
                relation = {"rel_type": "m.thread", "event_id": thread}
                content = world.content("job0 quick") | (
                    {"m.relates_to": relation} if thread else {}
                )
                await world.send(content | dice.choice(_POISONS_ON_MATRIX), by="ben")
            else:
                more = f" {dice.choice(_POISONS)}"
                await self._people.say(world, "quick", thread=thread, by="ben", more=more)

    async def _set_clock(self, dice):
        """Two jumps: away from the true time, and back to it."""
        host = dice.choice(self._scene.hosts)
        error = dice.choice(_CLOCK_ERRORS) * dice.choice((1, -1))
        name = f"clock set {'forward' if error > 0 else 'back'}, and right again"
        async with self._scene.server_up[f"{host.name} clock"], self._record(name):
            host.clock.set(error)
            await asyncio.sleep(dice.uniform(0.5, 4))
            host.clock.set(0)

    async def _fill_disk(self, dice):
        """The kernel refuses to write past a size that the log, alone of its files, is below."""
        host = dice.choice(self._scene.hosts)
        async with self._scene.server_up[f"{host.name} disk"]:
            await eventually(lambda: host.role, _WAIT_FOR_TARGET)
            process, size = host.life.process, len(host.life.log) + _ROOM_FOR_LOG
            async with self._record("disk full", hits_turns=True):
                _limit_files([process], size)
                await asyncio.sleep(dice.uniform(0.3, 2))
                with suppress(psutil.Error):
                    _limit_files([process], psutil.RLIM_INFINITY)
                    _limit_files(process.children(recursive=True), psutil.RLIM_INFINITY)


def _limit_files(processes, size):
    for process in processes:
        with suppress(psutil.Error):
            process.rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))
