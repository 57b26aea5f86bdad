"""The pipeline's steps, worked by hand: one transaction at a time, with no loop and no adapter."""

from dataclasses import replace
from datetime import timedelta
from itertools import count

import sqlalchemy as sa

from connector.ledger import schema
from connector.ledger.tables import requests, runs
from connector.pipeline.intake import catch_up, feed
from connector.pipeline.outbox import sender
from connector.pipeline.turns import attempts, queue, recovery
from connector.pipeline.turns.attempts import Site
from connector.ports import Sent
from connector.rules.message import Message
from connector.rules.outcome import Answer
from connector.rules.policy import Policy
from connector.rules.post import Outgoing
from connector.rules.request import Phase

CHAT = "team"
POLICY = Policy(allow=frozenset({"team:ana", "team:ben"}), served={CHAT: []})
STEERS = {"": {"can": ["steer"]}}  # for `Policy.controls`


def allow(*names):
    return frozenset(f"{CHAT}:{name}" for name in names)


class Steps:
    def __init__(self, ledger, state_dir):
        self.ledger = ledger
        self.clock = ledger.clock
        self.site = Site("here", state_dir)
        self.policy = POLICY
        self.events = []
        self._numbers = count(1)
        ledger.on_event = self.events.append

    def do(self, step, *args, **more):
        with self.ledger.write() as tx:
            return step(tx, *args, **more)

    def start(self, *, after=0, clean=False, **changes):
        """A new run, whose feed has caught up."""
        if clean:
            self.do(lambda tx: runs.end_cleanly(tx, tx.run.id))
        self.clock.advance(after)
        self.policy = replace(self.policy, **changes)
        self.do(recovery.start_run, self.clock.now(), runs.Process("here", 1), self.policy)
        self.brief()

    def brief(self):
        with self.ledger.write() as tx:
            catch_up.release(tx, CHAT)
            for request in requests.in_phase(tx, Phase.BRIEFING):
                queue.make_ready(tx, request.id)

    def message(self, text="hello", *, by="ana", thread=None, ago=0, **more):
        number = next(self._numbers)
        fields = {
            "channel": "general",
            "thread": thread or f"t{number}",
            "message_id": f"m{number}",
            "sender": by,
            "sender_name": by.title(),
            "text": text,
            "made_at": self.clock.now() - timedelta(seconds=ago),
            "opens_thread": True,
        }
        return Message(**fields | more)

    def hear(self, *events, checkpoint=None):
        self.do(feed.record, CHAT, events, checkpoint)

    def mention(self, *args, **more):
        """The request that it became, if any."""
        message = self.message(*args, **more)
        self.hear(message)
        return self.do(requests.by_message, CHAT, message.channel, message.message_id)

    def begin(self, request):
        return self.do(attempts.begin, request.id, self.site)

    def finish(self, attempt, outcome=None):
        self.do(attempts.finish, attempt, outcome or Answer("done"))

    def get(self, request):
        return self.do(requests.get, request.id)

    def fate(self, request):
        request = self.get(request)
        return request.reason or request.state

    def requests(self):
        return self.do(lambda tx: list(requests.listed(tx)))

    def posts(self, *kinds):
        everything = self.do(lambda tx: tx.all(Outgoing, sa.select(schema.posts).order_by("id")))
        return [post for post in everything if not kinds or post.kind in kinds]

    def post_all(self):
        for post in self.posts():
            if post.due_at:
                self.do(sender.record_sent, post, 0, 1, Sent(f"sent-{post.id}"))
