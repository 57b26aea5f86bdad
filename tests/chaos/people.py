"""The people in the chats, who keep asking whatever happens to the connector.

Ana is allowed. Ben is the stranger.
"""

import asyncio
import itertools
import time
from collections import Counter

from tests.chaos.judge import OPEN_QUESTION, Mention, Reply

_KINDS = {"quick": 80, "slow": 14, "long": 3, "failing": 3}
_KINDS_WHEN_STEERING = {"quick": 55, "slow": 20, "asking": 19, "long": 3, "failing": 3}
_FOLLOWED_UP = {"slow": 0.7, "asking": 0.2}
_IN_OLD_THREAD = 0.35
_RECENT_THREADS = 8
_STRANGERS = 0.1
_CHATTER = 0.05
_SHORT_QUEUE = 10
_REPLIES = {"yes": 4, "go ahead!": 2, "no": 2, "👍": 5, "👎": 2}
_STRANGER_SAYS_YES = 0.15
_LOOKS_AT_A_REACTION = 80  # if the question is still open after these, she says it in words


async def latest_posts(world):
    """At least the latest of the bot's posts. To read them all takes long in some worlds."""
    return await getattr(world, "latest_posts", world.posts)()


class People:
    def __init__(self, agents, moments):
        self.mentions = []
        self.replies = []
        self.unheard_reactions = Counter()  # by chat
        self._agents = agents
        self._moments = moments
        self._numbers = itertools.count(1)

    async def say(self, world, kind, *, thread=None, by="ana", mention=True, more=""):
        job, at = f"job{next(self._numbers)}", time.time()
        said = await world.say(f"{job} {kind}{more}", by=by, thread=thread, mention=mention)
        admitted = mention and by == "ana"
        place = world.name, said.thread, said.message_id
        self.mentions.append(Mention(job, kind, *place, admitted, at))
        self._moments.announce("mentioned")
        return said

    async def reply(self, world, question, how):
        is_reaction = not how.isascii()
        self.replies.append(
            Reply(world.name, question.thread, how not in ("no", "👎"), is_reaction)
        )
        if is_reaction:
            await world.react(question, how)
        else:
            await world.say(how, thread=question.thread, mention=False)
        self._moments.announce("replied")

    async def keep_talking(self, world, dice, pause, server_up, enough):
        """`server_up` is held meanwhile, so that there is no doubt about what was said."""
        threads, kinds = [], _KINDS_WHEN_STEERING if self._agents.steerable else _KINDS
        while not enough.is_set():
            [kind] = dice.choices([*kinds], kinds.values())
            old = threads and dice.random() < _IN_OLD_THREAD
            thread = dice.choice(threads[-_RECENT_THREADS:]) if old else None
            by = "ben" if dice.random() < _STRANGERS else "ana"
            mention = bool(old) or dice.random() >= _CHATTER  # in a thread it would be a follow-up
            async with server_up:
                said = await self.say(world, kind, thread=thread, by=by, mention=mention)
            if not old:
                threads.append(said.thread)
            if self._agents.steerable and dice.random() < _FOLLOWED_UP.get(kind, 0):
                await asyncio.sleep(dice.uniform(0.1, 1))
                async with server_up:
                    await self.say(world, "quick", thread=said.thread)
            await asyncio.sleep(dice.expovariate(1 / pause) * self._restraint())

    async def keep_answering(self, world, dice, server_up, replies=_REPLIES):
        """Reply to each question that shows. Words are said once, so any that are lost tell."""
        patience = {}  # by question: the look at which she would reply again
        for look in itertools.count(1):
            await asyncio.sleep(0.25)
            asking = self._agents.asking()
            if not any(each.job in asking and each.chat == world.name for each in self.mentions):
                continue
            async with server_up:
                for post in await (latest_posts(world) if look % 40 else world.posts()):
                    due = patience.get(post.message_id, 0)
                    if OPEN_QUESTION.search(post.text) and due < look:
                        [how] = ["yes"] if due else dice.choices([*replies], replies.values())
                        self.unheard_reactions[world.name] += bool(due)
                        if dice.random() < _STRANGER_SAYS_YES:
                            await world.say("yes", by="ben", thread=post.thread)
                        await self.reply(world, post, how)
                        wait = float("inf") if how.isascii() else _LOOKS_AT_A_REACTION
                        patience[post.message_id] = look + wait

    def _restraint(self):
        """They ask less often while many wait, or a slow machine would never catch up."""
        started = set(self._agents.started)
        latest = {
            (each.chat, each.thread): each for each in reversed(self.mentions) if each.admitted
        }
        return max(1, sum(each.job not in started for each in latest.values()) / _SHORT_QUEUE) ** 2
