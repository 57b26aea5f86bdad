"""The people in the chats, who keep asking whatever happens to the connector."""

import asyncio
import itertools

from tests.chaos.judge import Mention

_KINDS = {"quick": 80, "slow": 14, "long": 3, "failing": 3}
_IN_OLD_THREAD = 0.35
_RECENT_THREADS = 8
_STRANGERS = 0.1
_CHATTER = 0.05
_SHORT_QUEUE = 10


class People:
    def __init__(self, agents, moments):
        self.mentions = []
        self._agents = agents
        self._moments = moments
        self._numbers = itertools.count(1)

    async def say(self, world, kind, *, thread=None, by="ana", mention=True):
        job = f"job{next(self._numbers)}"
        said = await world.say(f"{job} {kind}", by=by, thread=thread, mention=mention)
        admitted = mention and by == "ana"
        self.mentions.append(Mention(job, kind, world.name, said.thread, said.message_id, admitted))
        self._moments.announce("mentioned")
        return said

    async def keep_talking(self, world, dice, pause, server_up, enough):
        """`server_up` is held meanwhile, so that there is no doubt about what was said."""
        threads = []
        while not enough.is_set():
            [kind] = dice.choices([*_KINDS], _KINDS.values())
            old = threads and dice.random() < _IN_OLD_THREAD
            thread = dice.choice(threads[-_RECENT_THREADS:]) if old else None
            by = "ben" if dice.random() < _STRANGERS else "ana"
            mention = bool(old) or dice.random() >= _CHATTER  # in a thread it would be a follow-up
            async with server_up:
                said = await self.say(world, kind, thread=thread, by=by, mention=mention)
            if not old:
                threads.append(said.thread)
            await asyncio.sleep(dice.expovariate(1 / pause) * self._restraint())

    def _restraint(self):
        """They ask less often while many wait, or a slow machine would never catch up."""
        waiting = sum(each.admitted for each in self.mentions) - len(set(self._agents.started))
        return max(1, waiting / _SHORT_QUEUE)
